"""Whether a station can judge and record."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from partsight.inspection.record import Cause

logger = logging.getLogger(__name__)
STUCK_SECONDS = 10.0


@dataclass(frozen=True)
class Health:
    problems: tuple[str, ...]  # why it cannot judge or record
    warnings: tuple[str, ...]
    busy: bool  # a trigger awaits its verdict, so the newest piece is the one before

    @property
    def ok(self) -> bool:
        return not self.problems


class Problem(NamedTuple):
    cause: Cause
    reason: str


class Monitor:
    """Each part of a station says here what is wrong with it, and says so again when nothing is."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change, self._lock = on_change, threading.Lock()
        self._reports: dict[str, Problem] = {}
        self._in_work: dict[object, float] = {}

    def report(self, part: str, reason: str | None, cause: Cause = Cause.NONE) -> None:
        """With a cause it is a problem, and without one a warning."""
        with self._lock:
            before = self._reports.pop(part, None)
            if reason:
                self._reports[part] = Problem(cause, reason)
        if reason == (before and before.reason):
            return
        if reason:
            logger.log(logging.ERROR if cause else logging.WARNING, "%s", reason)
        else:
            logger.info("The %s works again.", part)
        self._on_change()

    @contextmanager
    def working(self) -> Iterator[None]:
        self._in_work[work := object()] = time.monotonic()
        try:
            yield
        finally:
            del self._in_work[work]

    def has(self, part: str) -> bool:
        return part in self._reports

    @property
    def problems(self) -> list[Problem]:
        found = [report for report in self._reports.copy().values() if report.cause]
        if any(time.monotonic() - began > STUCK_SECONDS for began in self._in_work.copy().values()):
            found.append(Problem(Cause.ERROR, f"A piece has been in progress for over {STUCK_SECONDS:g} s."))
        return found

    @property
    def warnings(self) -> list[str]:
        return [report.reason for report in self._reports.copy().values() if not report.cause]
