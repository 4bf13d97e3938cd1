"""The history as CSV."""

import os
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Unpack

from partsight._utils.files import atomic_write
from partsight._utils.guard import STANDARD_OUTPUT, Kind, guard_outputs
from partsight.inspection.record import COLUMNS, column_of, csv_cells
from partsight.outputs.layouts import OTHER_VALUES, Csv, csv_line
from partsight.station.history.reading import Filter, History

OWN_COLUMNS = ("piece", "job", "job_name", "link", "trigger", "mark")
LAYOUT = Csv("pieces", (*OWN_COLUMNS, *COLUMNS, OTHER_VALUES), csv_cells)


def csv_lines(history: History, **wanted: Unpack[Filter]) -> Iterator[bytes]:
    """The header, and then a line for each piece that matches, oldest first."""
    names = [*LAYOUT.columns, *map(column_of, history.value_names(wanted.get("job")))]
    yield BOM_UTF8 + csv_line(names)
    yield from (LAYOUT.row(piece, names) for piece in history.pieces(**wanted))


def export_csv(history: History, file: str | os.PathLike[str], **wanted: Unpack[Filter]) -> int:
    """Write the file whole or not at all, and return the number of pieces. "-" is standard output."""
    guard_outputs((file := Path(file), EXPORT))
    lines = csv_lines(history, **wanted)
    with ExitStack() as stack:
        if file == STANDARD_OUTPUT:
            output: IO[bytes] = sys.stdout.buffer
            output.write(next(lines).removeprefix(BOM_UTF8))
        else:
            output = stack.enter_context(stack.enter_context(atomic_write(file)).open("wb"))
            output.write(next(lines))
        return sum(bool(output.write(line)) for line in lines)


def _is_export(path: Path) -> bool:
    beginning = BOM_UTF8 + csv_line(OWN_COLUMNS).rstrip()
    with path.open("rb") as file:
        return file.read(len(beginning)) in (beginning, b"")


EXPORT = Kind("an earlier export of a history", lambda path: path.is_file() and _is_export(path))
