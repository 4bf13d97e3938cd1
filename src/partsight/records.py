"""Files of results, one record to a line: JSON Lines, or CSV for verdicts."""

import csv
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal

from partsight.errors import PartsightError
from partsight.files import written_whole

STANDARD_OUTPUT = Path("-")
COLUMNS = (
    "inspected_at",
    "image",
    "frame",
    "time",
    "dropped",
    "verdict",
    "reasons",
    "model_sha256",
    "rules_sha256",
)
HEADER = ",".join(COLUMNS) + "\r\n"

# A file is replaced once it is whole; or replaced now and filled line by line; or added to, and synced.
Keeping = Literal["whole", "streamed", "log"]
Write = Callable[[Any], None]


@contextmanager
def recording(target: Path | None, keeping: Keeping = "whole", *, as_csv: bool = False) -> Iterator[Write]:
    """Yield a function that writes one record to `target`, if there is one."""
    line = _csv_line if as_csv else _json_line
    if target is None:
        yield lambda record: None
        return
    if target == STANDARD_OUTPUT:
        print(end=HEADER.replace("\r", "") if as_csv else "")
        yield lambda record: print(line(record).rstrip("\r\n"), file=sys.stdout, flush=True)
        return
    _refuse_pictures(target)
    # A spreadsheet needs the byte order mark to read UTF-8.
    start = ("\ufeff" + HEADER if as_csv else "").encode()
    device = target.exists() and not target.is_file()  # a pipe or a device is written to, never replaced
    if keeping == "log" and not device and target.exists() and target.stat().st_size:
        start = _to_go_on(target, start or b'{"image"')
    target.parent.mkdir(parents=True, exist_ok=True)
    place = written_whole(target) if keeping == "whole" and not device else nullcontext(target)
    # Unbuffered, so that a line which could not be written is not left to come out after a later one.
    with place as path, path.open("ab" if keeping == "log" else "wb", buffering=0) as file:
        torn = False

        def put(data: bytes) -> None:
            nonlocal torn
            rest, torn = memoryview(b"\n" * torn + data), True
            while rest:
                rest = rest[file.write(rest) :]
            if keeping == "log" and not device:
                os.fsync(file.fileno())
            torn = False

        put(start)
        yield lambda record: put(line(record).encode(errors="backslashreplace"))


def _refuse_pictures(target: Path) -> None:
    from partsight.images import PICTURE_SUFFIXES, VIDEO_SUFFIXES

    if target.is_dir():
        raise PartsightError(f"{target} is a folder. Give the name of a file for the results.")
    if target.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES:  # `--json *.jpg` would destroy the first
        raise PartsightError(f"The results need the name of a file to write, and {target} is a picture's.")


def _to_go_on(log: Path, beginning: bytes) -> bytes:
    """What must be written before the next record: a line end, if a power cut tore the last line."""
    with log.open("rb") as file:
        if file.read(len(beginning)) != beginning:
            raise PartsightError(f"{log} is not a log of this kind, and is left as it is. Name another file.")
        file.seek(-1, os.SEEK_END)
        return b"" if file.read() == b"\n" else b"\n"


def _json_line(record: Any) -> str:
    return json.dumps(record) + "\n"


def _csv_line(record: dict[str, Any]) -> str:
    text, cells = io.StringIO(), record | {"reasons": " ".join(record["reasons"])}
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(_as_text(str(cells.get(name, ""))) for name in COLUMNS)
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return (
        f"'{cell}"
        if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
        else cell
    )
