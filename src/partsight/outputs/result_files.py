"""Files of results, one record to a line: JSON Lines, or CSV for verdicts."""

import csv
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from partsight._utils.files import atomic_write
from partsight._utils.guard import STANDARD_OUTPUT, Kind, guard_outputs

COLUMNS = (
    "image",
    "verdict",
    "reasons",
    "inspected_at",
    "frame",
    "time",
    "dropped",
    "model_sha256",
    "rules_sha256",
)

# The results for some images, replace a file once they are whole. Those for a video replace
# it at once, and fill it line by line. A log is added to, and each line is on the disk before work goes on.
Keeping = Literal["whole", "streamed", "log"]
Write = Callable[[Any], None]


class Layout(NamedTuple):
    header: bytes
    beginning: bytes  # by which a file of this kind is known
    line: Callable[[Any], str]

    def encode(self, record: Any) -> bytes:
        return self.line(record).encode(errors="backslashreplace")


@contextmanager
def recording(target: Path | None, keeping: Keeping, *, as_csv: bool = False) -> Iterator[Write]:
    """Yield a function that writes one record to `target`, if there is one."""
    if target is None:
        yield lambda record: None
    elif target == STANDARD_OUTPUT:
        layout = _layout(as_csv, logged=False)
        print(end=layout.header.decode("utf-8-sig").replace("\r", ""))
        yield lambda record: print(layout.line(record).rstrip("\r\n"), file=sys.stdout, flush=True)
    else:
        device = target.exists() and not target.is_file()  # a pipe or a device is written to, never replaced
        layout = _layout(as_csv, logged=keeping == "log" and not device)
        guard_outputs((target, records_kind(keeping, as_csv=as_csv)))
        if keeping == "log" and not device:
            _append(target, layout, b"")
            yield lambda record: _append(target, layout, layout.encode({"logged_at": _now()} | record))
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        place = nullcontext(target) if keeping == "streamed" or device else atomic_write(target)
        with place as path, path.open("wb") as file:
            file.write(layout.header)

            def write(record: Any) -> None:
                file.write(layout.encode(record))
                file.flush()

            yield write


def records_kind(keeping: Keeping, *, as_csv: bool = False) -> Kind:
    from partsight.images import PICTURE_SUFFIXES, VIDEO_SUFFIXES

    beginning = _layout(as_csv, logged=keeping == "log").beginning

    def recognises(path: Path) -> bool:
        if not path.is_file():  # a pipe or a device
            return True
        with path.open("rb") as file:
            start = file.read(len(beginning))
        # `--json *.jpg` must not swallow the first photograph, even an empty one.
        return beginning.startswith(start) and path.suffix.lower() not in PICTURE_SUFFIXES | VIDEO_SUFFIXES

    return Kind(f"a {'log' if keeping == 'log' else 'file'} of such results", recognises)


def _append(log: Path, layout: Layout, line: bytes) -> None:
    # Opened anew each time: a log that was rotated or replaced would take lines that nobody can read.
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a+b") as file:
        lead = layout.header
        if size := file.seek(0, os.SEEK_END):
            file.seek(size - 1)
            lead = b"" if file.read(1) == b"\n" else b"\n"  # after a line that a power cut tore
        file.write(lead + line)
        file.flush()
        os.fsync(file.fileno())


def _layout(as_csv: bool, *, logged: bool) -> Layout:
    if not as_csv:
        return Layout(
            b"", b'{"logged_at"' if logged else b'{"image"', lambda record: json.dumps(record) + "\n"
        )
    columns = ("logged_at", *COLUMNS) if logged else COLUMNS
    header = f"{','.join(columns)}\r\n".encode("utf-8-sig")  # a spreadsheet needs the mark to read UTF-8
    return Layout(header, header, partial(_csv_line, columns))


def _csv_line(columns: tuple[str, ...], record: dict[str, Any]) -> str:
    text, cells = io.StringIO(), record | {"reasons": " ".join(record["reasons"])}
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(_as_text(str(cells.get(name, ""))) for name in columns)
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return (
        f"'{cell}"
        if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
        else cell
    )


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
