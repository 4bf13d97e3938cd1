"""How a record becomes a line of a file, and how such a file is known again."""

import csv
import io
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

LOGGED_AT = "logged_at"  # comes first in each line of a log
OTHER_VALUES = "other_values"  # the values that have no column in a CSV file, as a JSON object
KNOWN_BY = 3  # columns, since a release may add to the others


@dataclass(frozen=True)
class JsonLines:
    noun: str
    has_verdicts: bool

    def header(self, *, logged: bool) -> bytes:
        return b""

    def line(self, record: Mapping[str, Any], header: bytes) -> bytes:
        return f"{json.dumps(record)}\n".encode()

    def recognises(self, first_line: bytes, *, logged: bool) -> bool:
        beginning = f'{{"{LOGGED_AT if logged else "image"}"'.encode()
        torn = not first_line.endswith(b"}\n")
        same_kind = torn or (b' "verdict": ' in first_line) == self.has_verdicts
        return beginning.startswith(first_line[: len(beginning)]) and same_kind

    def repair(self, file: BinaryIO) -> bytes:
        """What ends a line that a power cut tore. The first keeps enough for the log to be known by."""
        if 0 < (size := file.seek(0, os.SEEK_END)) < len(beginning := f'{{"{LOGGED_AT}"\n'.encode()):
            return beginning[size:]
        return b"" if _ending(file, 1) in (b"", b"\n") else b"\n"

    def read(self, path: Path) -> Iterator[dict[str, Any]]:
        with path.open("rb") as file:
            for line in file:
                with suppress(ValueError):  # a torn one
                    if isinstance(record := json.loads(line), dict):
                        yield record


@dataclass(frozen=True)
class Csv:
    noun: str
    columns: tuple[str, ...]  # the fixed ones
    cells: Callable[[Any], Mapping[str, str]]  # where a record's own field will not do. A value's is JSON.
    value_columns: Callable[[], Iterable[str]] = tuple  # asked for each new file, as rules may be edited

    def header(self, *, logged: bool) -> bytes:
        fixed = ",".join((LOGGED_AT, *self.columns) if logged else self.columns)
        values = list(dict.fromkeys(self.value_columns()))
        # A spreadsheet needs the mark to read UTF-8.
        return fixed.encode("utf-8-sig") + (b"," if values else b"") + csv_line(values)

    def line(self, record: Mapping[str, Any], header: bytes) -> bytes:
        return self.row(record, _names(header))

    def row(self, record: Mapping[str, Any], names: Sequence[str]) -> bytes:
        """A record under these headings, which may be those of other rules or of an older release."""
        own = record if isinstance(record, _Row) else self.cells(record)
        cells, placed = {**record, **own}, {*names, *self.columns, LOGGED_AT}
        pairs = [
            f"{json.dumps(name, ensure_ascii=False)}: {text}"
            for name, text in own.items()
            if text and name not in placed
        ]
        if others := ", ".join(filter(None, [own.get(OTHER_VALUES, "")[1:-1], *pairs])):
            cells[OTHER_VALUES] = f"{{{others}}}"
            if OTHER_VALUES not in names:  # a log of release 0.5.0 or before
                cells["reasons"] += f" Values: {{{others}}}"
        return csv_line(str(cells.get(name, "")) for name in names)

    def recognises(self, first_line: bytes, *, logged: bool) -> bool:
        header = self.header(logged=logged)
        return header.startswith(first_line) or _names(first_line)[:KNOWN_BY] == _names(header)[:KNOWN_BY]

    def repair(self, file: BinaryIO) -> bytes:
        """What ends a row that a power cut tore. An open quote would swallow the next one."""
        if (ending := _ending(file, 2)) in (b"", b"\r\n"):
            return b""
        file.seek(0)
        quotes = sum(block.count(b'"') for block in iter(partial(file.read, 1 << 20), b""))
        return b'"\r\n' if quotes % 2 else b"" if ending.endswith(b"\n") else b"\r\n"

    def read(self, path: Path) -> Iterator[dict[str, Any]]:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file, suppress(csv.Error):
            for row in csv.DictReader(file):
                if None not in row.values():  # or else it is torn
                    yield _Row({name: _from_text(cell) for name, cell in row.items() if name})


class _Row(dict[str, Any]):
    """A record that has been read from a CSV file, and so is text already."""


Layout = JsonLines | Csv
DETECTION_LINES = JsonLines("detections", has_verdicts=False)
VERDICT_LINES = JsonLines("verdicts", has_verdicts=True)


def csv_line(cells: Iterable[str]) -> bytes:
    """A row in which every cell stays text in a spreadsheet."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(
        f"'{cell}" if _is_formula(cell) else cell for cell in cells
    )
    return text.getvalue().encode(errors="backslashreplace")


def _is_formula(cell: str) -> bool:
    return cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))


def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _names(header: bytes) -> list[str]:
    """Also as a spreadsheet saves them: with or without quotes, and the byte order mark."""
    try:
        return next(csv.reader([header.decode("utf-8-sig", errors="replace").strip()]))
    except csv.Error:  # some other kind of file
        return []


def _ending(file: BinaryIO, length: int) -> bytes:
    file.seek(max(0, file.seek(0, os.SEEK_END) - length))
    return file.read(length)
