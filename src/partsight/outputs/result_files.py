"""Files of results, one record to a line: JSON Lines, or CSV for verdicts."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Literal

from partsight._utils.files import atomic_write
from partsight._utils.guard import STANDARD_OUTPUT, Kind, guard_outputs
from partsight.errors import PartsightError
from partsight.outputs.layouts import LOGGED_AT, Layout

# The results for some images replace a file once they are whole. Those for a video replace it at once, and
# fill it line by line. A log is added to, and each line is on the disk before work goes on.
Keeping = Literal["whole", "streamed", "log"]
Write = Callable[[Mapping[str, Any]], None]

LONGEST_FIRST_LINE = 1 << 20  # that is read, to know a file by


def records_kind(keeping: Keeping, layout: Layout) -> Kind:
    from partsight.images import PICTURE_SUFFIXES, VIDEO_SUFFIXES

    def recognises(path: Path) -> bool:
        if not path.is_file():  # a pipe or a device
            return True
        if path.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES:  # from `--json *.jpg`, even if empty
            return False
        return layout.recognises(_first_line(path), logged=keeping == "log")

    return Kind(f"a {'log' if keeping == 'log' else 'file'} of {layout.noun}", recognises)


@contextmanager
def recording(target: Path | None, keeping: Keeping, layout: Layout) -> Iterator[Write]:
    """Yield a function that writes one record to `target`, if there is one: whole, or not at all."""
    guard_outputs((target, records_kind(keeping, layout)))
    if target is None:
        yield lambda record: None
    elif target == STANDARD_OUTPUT:
        header = layout.header(logged=False)
        print(end=header.decode("utf-8-sig").replace("\r", ""))
        yield lambda record: print(layout.line(record, header).decode().rstrip("\r\n"), flush=True)
    elif keeping == "log" and (target.is_file() or not target.exists()):
        _add_to_log(target, layout, None)
        yield lambda record: _add_to_log(target, layout, {LOGGED_AT: _now(), **record})
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        device = target.exists() and not target.is_file()  # which is written to, and never replaced
        place = nullcontext(target) if keeping == "streamed" or device else atomic_write(target)
        with place as path, path.open("wb", buffering=0) as file:
            _add(file, header := layout.header(logged=False))
            yield lambda record: _add(file, layout.line(record, header))


def waiting_rows(log: Path) -> Path:
    """Where lines wait while the log cannot take them. No spreadsheet opens that name by itself."""
    return log.with_name(f"{log.name}.waiting")


def _add_to_log(log: Path, layout: Layout, record: Mapping[str, Any] | None) -> None:
    # Opened anew each time: a log that was rotated or replaced would take lines that nobody can read.
    log.parent.mkdir(parents=True, exist_ok=True)
    waiting = waiting_rows(log)
    records, overdue = [record] if record else [], waiting.exists()
    try:
        added = _append(log, layout, chain(layout.read(waiting) if overdue else (), records))
    except PermissionError:  # Excel holds it
        if not os.access(log, os.W_OK):
            raise
        added = False
    if added and overdue:
        waiting.unlink()
    if not added and not _append(waiting, layout, records):
        raise PartsightError(f"{waiting} is not a log of {layout.noun}. Move it away.")


def _append(path: Path, layout: Layout, records: Iterable[Mapping[str, Any]]) -> bool:
    """Under the file's own header, which may be an older release's. False if it has become another file."""
    with path.open("a+b", buffering=0) as file:
        if not layout.recognises(header := _first_line(path), logged=True):
            return False
        lead, usual = layout.repair(file), layout.header(logged=True)
        if usual.startswith(header):  # of which an empty file lacks everything
            lead, header = lead if header.endswith(b"\n") else usual[len(header) :], usual
        _add(file, lead + b"".join(layout.line(record, header) for record in records), durable=True)
    return True


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(LONGEST_FIRST_LINE)


def _add(file: BinaryIO, lines: bytes, *, durable: bool = False) -> None:
    """What a full disk has cut short is taken back, as half a row may still read as a pass."""
    written = 0
    try:
        while written < len(lines):
            written += file.write(lines[written:])
        if durable:
            os.fsync(file.fileno())
    except OSError as error:
        if written and file.seekable():
            file.truncate(file.seek(-written, os.SEEK_CUR))
        error.filename = error.filename or file.name
        raise


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
