"""What a watch knows of the runs before it: which files its logs hold, and on which it died."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path

from partsight.outputs.layouts import LOGGED_AT, Layout
from partsight.outputs.result_files import waiting_rows
from partsight.sources.frame import Origin

MOST_DEATHS = 2  # one may be a power cut


class WatchMemory:
    def __init__(self, logs: Sequence[tuple[Path, Layout]]) -> None:
        self.logs = logs
        # The system kills a process that is out of memory without a word, so each file is noted beforehand.
        self.note = logs[0][0].with_name(f".{logs[0][0].name}.reading") if logs else None
        self.deaths: Counter[str] = Counter()
        if self.note:
            with suppress(OSError, ValueError):
                self.deaths.update(json.loads(self.note.read_bytes()))

    def holds(self, origin: Origin) -> bool:
        """Whether every log has a line for this version of this file."""
        return bool(self.logs) and all(held.holds(origin) for held in self._held)

    def begin(self, origin: Origin) -> str | None:
        """Note that work on a file begins, or say why it must not."""
        key = f"{origin.written_at} {_place(origin.source)}"
        if self.deaths[key] >= MOST_DEATHS:
            del self.deaths[key]
            return (
                f"{origin}: ended {MOST_DEATHS} earlier runs, as by exhausting memory, and is not read again."
            )
        self._save(self.deaths + Counter([key]))
        return None

    def end(self) -> None:
        self._save(self.deaths)

    @cached_property
    def _held(self) -> list["_Held"]:
        return [_Held(log, layout) for log, layout in self.logs]

    def _save(self, deaths: Counter[str]) -> None:
        with suppress(OSError):  # a folder that allows only the log is no reason to stop
            if self.note and deaths:
                self.note.write_text(json.dumps(deaths))
            elif self.note:
                self.note.unlink(missing_ok=True)


class _Held:
    def __init__(self, log: Path, layout: Layout) -> None:
        self.written_at: dict[str, str] = {}
        self.logged_at: dict[str, float] = {}  # for the lines of a log from before there was `written_at`
        for path in filter(Path.is_file, (log, waiting_rows(log))):
            for record in layout.read(path):
                with suppress(KeyError, TypeError, ValueError):
                    place = _place(record["image"])
                    if record.get("written_at"):
                        self.written_at[place] = record["written_at"]
                    elif "error" not in record and record.get("verdict") != "uninspected":
                        self.logged_at[place] = datetime.fromisoformat(record[LOGGED_AT]).timestamp()

    def holds(self, origin: Origin) -> bool:
        if written_at := self.written_at.get(place := _place(origin.source)):
            return written_at == origin.written_at
        # `logged_at` is cut off at the millisecond.
        return place in self.logged_at and (origin.arrived or 0) < self.logged_at[place] + 0.001


def _place(source: str) -> str:
    return os.path.abspath(source)  # noqa: PTH100 (it asks nothing of the disk)
