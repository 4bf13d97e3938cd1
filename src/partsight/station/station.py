"""A frame goes in, and a recorded verdict comes out. Uploads, cameras and PLCs all come through here."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import cast

import numpy as np

from partsight.errors import ImageError
from partsight.images import read_content, read_rgb
from partsight.inspection.overlay import draw_overlay, overlay_of
from partsight.inspection.record import Cause
from partsight.inspection.verdict import Inspection
from partsight.outputs.result_files import Write
from partsight.pipelines.detecting import DetectionResult, detect_in
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.station.health import Health, Monitor
from partsight.station.history import Entry, Mark, NotRecorded, Piece, Trigger
from partsight.station.history.writing import Recorder
from partsight.station.jobs import Job, Jobs, UnknownJob
from partsight.station.recent import Recent, Seen
from partsight.station.settings import Settings

MOST_OWED = 1000  # records that wait for the history to work again


class Station:
    def __init__(self, settings: Settings, jobs: Jobs, history: Recorder, log: Write) -> None:
        self.settings, self.jobs, self.history, self._log = settings, jobs, history, log
        self.current: Piece | None = None  # the newest piece since the start
        self.addresses: dict[str, str] = {}  # at which each link listens
        self.busy = False  # a trigger awaits its verdict
        self.on_piece: list[Callable[[Piece], None]] = []  # each hears of every piece, in order
        self.on_trigger: list[Callable[[], None]] = []  # each hears when a camera may be fired
        self.monitor = Monitor(self.announce)
        self._subscribers: list[Callable[[], None]] = []
        self._recent, self._passes, self._lock = Recent(), 0, threading.Lock()
        self._current_came = 0.0  # by time.monotonic()
        self._logged: tuple[int, str] | None = None
        self._owed: deque[tuple[Entry, Trigger | None]] = deque(maxlen=MOST_OWED)
        with suppress(UnknownJob):  # a restart must not go back to another product
            if earlier := history.recall("jobs"):
                jobs.select(earlier["current"])
        jobs.on_change = self._jobs_changed
        self._jobs_changed()

    def inspect(self, content: bytes, name: str, job: int | str | None = None) -> Piece:
        """Judge the bytes of an image file, by the current job unless another is named."""
        chosen, origin = self.jobs.find(job), Origin(name, name, seen=time.monotonic())
        return self.judge(decoded(content, origin, chosen), chosen)

    def detect(self, content: bytes, name: str, job: int | str | None = None) -> DetectionResult:
        """Only the boxes. Nothing is recorded."""
        chosen = self.jobs.find(job)
        return detect_in(chosen.detector, decoded(content, Origin(name, name), chosen))

    def judge(self, frame: Frame | ReadError, job: Job, trigger: Trigger | None = None) -> Piece:
        """The verdict is on the disk before it is returned. `NotRecorded` means that there is none."""
        if job.inspector is None:
            return self.refuse("There are no rules to judge by.", Cause.ERROR, frame, trigger)
        with self.monitor.working():
            return self._record(job.inspector.inspect_frame(frame), frame, job.number, trigger)

    def refuse(
        self,
        reason: str,
        cause: Cause,
        frame: Frame | ReadError | None = None,
        trigger: Trigger | None = None,
    ) -> Piece:
        """Record that a piece went by uninspected."""
        name = f"trigger {trigger.number}" if trigger else "no frame"
        origin = frame.origin if frame else Origin(name, name)
        with self.monitor.working():
            job = trigger.job if trigger else self.jobs.current.number
            return self._record(_uninspected(reason, cause, origin), frame, job, trigger)

    def mark(self, piece: int, mark: Mark | None) -> Piece | None:
        """Say what a piece really was, or with None take that back. A marked piece's picture stays."""
        seen = self._recent.get(piece)
        marked = self.history.mark(piece, mark, seen.picture() if seen else None)
        with self._lock:
            if self.current and self.current["piece"] == piece:
                self.current = marked
        self.announce()
        return marked

    def picture(self, piece: int, *, drawn: bool = True) -> np.ndarray | None:
        if seen := self._recent.get(piece):
            if isinstance(seen.frame, ReadError):
                return None
            rgb, overlay = seen.frame.rgb, overlay_of(seen.inspection)
        elif (file := self.history.picture_file(piece)) and (found := self.history.get(piece)):
            try:
                rgb = read_rgb(file, next((j.bit_depth for j in self.jobs if j.number == found["job"]), 16))
            except ImageError:
                return None
            overlay = self.history.overlay(piece)
        else:
            return None
        return draw_overlay(rgb, overlay) if drawn and overlay else rgb

    def shift(self, at: datetime | None = None) -> tuple[datetime, datetime]:
        """The start and end of the shift that holds a time, by this machine's wall clock."""
        at = (at or datetime.now()).astimezone()
        days = [at.date() + timedelta(days) for days in (-1, 0, 1)]
        starts = [datetime.combine(day, start).astimezone() for day in days for start in self.settings.shifts]
        return max(start for start in starts if start <= at), min(start for start in starts if start > at)

    def health(self) -> Health:
        problems = tuple(problem.reason for problem in self.monitor.problems)
        return Health(problems, (*self.jobs.refusals, *self.monitor.warnings), self.busy)

    @contextmanager
    def subscribe(self, callback: Callable[[], None]) -> Iterator[None]:
        """`callback` hears of each piece, mark, trigger and change, on any thread. It must not block."""
        self._subscribers.append(callback)
        try:
            yield
        finally:
            self._subscribers.remove(callback)

    def announce(self) -> None:
        for callback in self._subscribers.copy():
            with suppress(RuntimeError):  # its event loop has closed
                callback()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Around whatever writes to the history, so that a failure shows in the station's health."""
        try:
            yield
        except NotRecorded as error:
            self.current = None
            self.monitor.report("history", str(error), Cause.NOT_RECORDED)
            raise

    def check_history(self) -> None:
        """See whether the history works, and after a failure enter the pieces that it missed."""
        with suppress(NotRecorded), self._lock, self.recording():
            self.history.check()
            if self.monitor.has("history") or self._owed:
                self.history.remember("jobs", self.jobs.to_json())
                self._enter_owed()
                self.monitor.report("history", None)

    def _enter_owed(self) -> None:
        while self._owed:
            entry, trigger = self._owed[0]
            self.history.add(entry, answers=trigger, also=self._write_log)
            self._owed.popleft()

    def _record(
        self, inspection: Inspection, frame: Frame | ReadError | None, job: int, trigger: Trigger | None
    ) -> Piece:
        seen = Seen(frame, inspection) if frame else None
        with self._lock, self.recording():
            every = self.settings.keep_one_pass_in
            keep = not inspection.passed or (every and self._passes % every == 0)
            picture, entry = seen.picture() if seen and keep else None, self._entry(inspection, job, trigger)
            try:
                self._enter_owed()  # first, so that the history and the log keep the line's order
                piece = self.history.add(entry, picture, answers=trigger, also=self._write_log)
            except NotRecorded as error:
                missed = _uninspected(str(error), Cause.NOT_RECORDED, inspection.origin)
                self._owed.append((self._entry(missed, job, trigger), trigger))
                raise
            self._passes += inspection.passed
            if seen:
                self._recent.add(piece["piece"], seen)
            self._show(piece, (frame and frame.origin.seen) or time.monotonic())
            for listener in self.on_piece:
                listener(piece)
            self.monitor.report("history", None)
        self.monitor.report("store of pictures", self.history.pictures.warning)
        self.announce()
        return piece

    def _show(self, piece: Piece, came: float) -> None:
        """A pass that was overtaken by a later piece must not stand on the screen for that one."""
        if piece["verdict"] != "pass" or came >= self._current_came:
            self.current, self._current_came = piece, max(came, self._current_came)

    def _entry(self, inspection: Inspection, job: int, trigger: Trigger | None) -> Entry:
        name = next(({"job_name": each.name} for each in self.jobs if each.number == job), {})
        asked = {"link": trigger.link, "trigger": trigger.number} if trigger else {}
        return cast(Entry, {**inspection.to_json(), "job": job, **name, **asked})

    def _write_log(self, piece: Piece) -> None:
        """Once, however often the history then fails to commit it."""
        if (which := (piece["piece"], piece["inspected_at"])) == self._logged:
            return
        try:
            self._log(piece)
        except OSError as error:
            raise NotRecorded(f"The log cannot be written ({error.strerror}).") from error
        self._logged = which

    def _jobs_changed(self) -> None:
        with suppress(NotRecorded), self.recording():
            self.history.remember("jobs", self.jobs.to_json())
        self.announce()


def decoded(content: bytes, origin: Origin, job: Job) -> Frame | ReadError:
    try:
        return Frame(origin, read_content(content, origin.source, job.bit_depth), content=content)
    except ImageError as error:
        return ReadError(origin, str(error), content=content)


def _uninspected(reason: str, cause: Cause, origin: Origin | None) -> Inspection:
    return Inspection(verdict="uninspected", reasons=(reason,), cause=cause, origin=origin)
