"""The one handshake behind every link: a trigger, the first frame after it, and exactly one answer.

No verdict may be taken for another piece's. Wherever that is in doubt, the answer is `uninspected`.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from partsight.inspection.record import VERDICTS, Cause
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.station.cameras import Camera
from partsight.station.history import NotRecorded, Piece, Trigger
from partsight.station.jobs import Job, UnknownJob
from partsight.station.station import Station

LINKS = ("modbus", "mqtt", "opcua")
BEAT_SECONDS = 0.25
WORD = 1 << 16


class Request(NamedTuple):
    """What a controller writes."""

    job: int = 0
    trigger: int = 0


class Status(NamedTuple):
    """What it reads, in the order of the input registers."""

    ready: int = 0
    heartbeat: int = 0
    trigger: int = 0  # that was answered
    verdict: int = 0  # 1 pass, 2 fail, 3 uninspected; 0 until the answer
    job: int = 0
    cause: int = 0


@dataclass(eq=False)
class _Work:
    trigger: Trigger
    job: Job | UnknownJob
    began: float  # by time.monotonic()
    overtaken: float | None = None  # when another trigger came
    taken: bool = False  # it has its frame, or has given up
    early: int = 0  # frames that were older than it
    done: threading.Event = field(default_factory=threading.Event)


class Handshake:
    def __init__(self, station: Station, camera: Camera) -> None:
        self.station, self.camera, self.timeout = station, camera, station.settings.timeout
        self.on_answer: list[Callable[[dict[str, Any]], None]] = []  # each is given the whole record
        self.last_answer: dict[str, Any] | None = None
        self._lock = threading.RLock()
        self._requests = {link: Request(*station.history.recall(link) or ()) for link in LINKS}
        self._work: _Work | None = None
        self._unsaved: set[str] = set()  # links whose request the history has yet to take
        self._latest: Trigger | None = None  # the only one whose record is published
        self._awaited: dict[str, Trigger] = {}  # for each link, the only one whose answer it may show
        self._shown = dict.fromkeys(LINKS, Status(ready=1))  # each replaced whole, so a read is consistent
        self._held_until = self._last_beat = 0.0
        self._heartbeat = 0
        self._resume()

    def status(self, link: str) -> Status:
        shown = self._shown[link]
        ready = shown.ready and time.monotonic() >= self._held_until and self._problem() is None
        return shown._replace(ready=int(ready), heartbeat=self._heartbeat)

    def request(self, link: str) -> Request:
        """What was last written over a link, in this run or an earlier one."""
        return self._requests[link]

    def write(self, link: str, request: Request, *, fault: str | None = None) -> None:
        """A change of the trigger to any number but 0 starts an inspection, or is refused for a `fault`.

        Once this returns, the camera may be fired.
        """
        with self._lock:
            before, self._requests[link] = self._requests[link], request
            if request.trigger in (0, before.trigger):
                if request != before:
                    with suppress(NotRecorded):
                        self._remember(link)
                return
            work = self._begin(Trigger(link, request.trigger, request.job, time.time()), fault)
        if work:
            work.done.wait(work.began + self.camera.clock_step - time.monotonic())
            for listener in self.station.on_trigger:
                listener()
        self.station.announce()

    def offer(self, frame: Frame | ReadError) -> None:
        """Each frame of the camera, in order."""
        with self._lock:
            work = self._work if self._work and not self._work.taken else None
            if work and not self._follows(frame.origin, work):
                work.early += 1
                work = None
            if work:
                work.taken = True
        if work:
            self._judge(work, frame)
        elif not self.camera.is_free_running:
            with suppress(NotRecorded):
                reason = "No trigger was waiting for this frame: it came too early or too late."
                self.station.refuse(reason, Cause.UNTRIGGERED, frame)

    def tick(self) -> None:
        """Call it often. It beats, and gives up on a frame that is overdue."""
        now = time.monotonic()
        if now - self._last_beat >= BEAT_SECONDS and self._problem() is None:
            self._heartbeat, self._last_beat = (self._heartbeat + 1) % WORD, now
            self._catch_up()
        if (work := self._work) and now > work.began + self.camera.delay + self.timeout:
            older = " One came that was older than the trigger." if work.early else ""
            self.give_up(f"No frame came within {self.timeout:g} s of the trigger.{older}", work)

    def give_up(self, reason: str, only: _Work | None = None) -> None:
        """Answer the trigger that waits for a frame, if one does."""
        with self._lock:
            if (work := self._work) is None or work.taken or only not in (None, work):
                return
            work.taken = True
            self._hold(max(self.timeout, work.began + 2 * self.timeout - time.monotonic()))
            self.camera.abandon()
            if isinstance(work.job, UnknownJob):
                self._refuse(work.trigger, str(work.job), Cause.UNKNOWN_JOB)
            else:
                self._refuse(work.trigger, reason, Cause.NO_FRAME)

    def _begin(self, trigger: Trigger, fault: str | None) -> _Work | None:
        began, refusal = time.monotonic(), (Cause.ERROR, fault) if fault else self._why_not()
        self._await(trigger)
        self.station.busy = True
        if self._work and self._work.overtaken is None:
            self._work.overtaken = began
        try:
            self._remember(trigger.link, trigger)
        except NotRecorded as error:
            refusal = Cause.NOT_RECORDED, str(error)
        if refusal:
            if self.camera.is_fired_by_the_line:  # so its frame may be on the way, and must find no taker
                self._hold(2 * self.timeout)
            self._refuse(trigger, refusal[1], refusal[0])
            return None
        try:
            self._work = _Work(trigger, self.station.jobs.select(trigger.job), began)
        except UnknownJob as error:  # its frame comes all the same, and is waited for
            self._work = _Work(trigger, error, began)
        self.camera.fire()
        return self._work

    def _await(self, trigger: Trigger) -> None:
        """Links show each other's answers, but none that its controller would take for its own."""
        self._latest = trigger
        for link, shown in self._shown.items():
            if link == trigger.link or self._requests[link].trigger != trigger.number:
                self._awaited[link], shown = trigger, shown._replace(verdict=0, cause=0)
            self._shown[link] = shown._replace(ready=0)

    def _why_not(self) -> tuple[Cause, str] | None:
        if problem := self._problem():
            return problem
        if self._work:
            earlier = self._work.trigger.number
            return Cause.BUSY, f"The station was not ready: trigger {earlier} was in progress."
        if time.monotonic() < self._held_until:
            return Cause.BUSY, "The station was not ready: an earlier trigger's frame could still come."
        return None

    def _problem(self) -> tuple[Cause, str] | None:
        if problems := self.station.monitor.problems:
            return problems[0]
        return None if self.camera.is_connected else (Cause.NO_FRAME, "The camera is being connected.")

    def _follows(self, origin: Origin, work: _Work) -> bool:
        """By both clocks: a file is noticed after it was written, and a share's own clock may be ahead."""
        written_before = self.camera.clock_step and (origin.arrived or 0) < work.trigger.time
        return (origin.seen or 0) - self.camera.delay >= work.began and not written_before

    def _judge(self, work: _Work, frame: Frame | ReadError) -> None:
        if isinstance(work.job, UnknownJob):
            self._refuse(work.trigger, str(work.job), Cause.UNKNOWN_JOB, frame)
        elif work.overtaken and (frame.origin.seen or 0) >= work.overtaken:
            reason = "Another trigger came before the frame did, so the frame may show the next piece."
            self._refuse(work.trigger, reason, Cause.BUSY, frame)
        else:
            job = work.job
            self._answer(work.trigger, lambda: self.station.judge(frame, job, work.trigger))

    def _refuse(
        self, trigger: Trigger, reason: str, cause: Cause, frame: Frame | ReadError | None = None
    ) -> None:
        self._answer(trigger, lambda: self.station.refuse(reason, cause, frame, trigger))

    def _answer(self, trigger: Trigger, record: Callable[[], Piece]) -> None:
        try:
            answer: dict[str, Any] = dict(record())
        except Exception as error:  # whatever it was, the controller gets its answer
            cause = Cause.NOT_RECORDED if isinstance(error, NotRecorded) else Cause.ERROR
            answer = {"verdict": "uninspected", "reasons": [str(error)], "cause": int(cause)}
            answer |= {"job": trigger.job, "link": trigger.link, "trigger": trigger.number}
        with self._lock:
            if self._work and self._work.trigger is trigger:
                self._work.done.set()
                self._work = None
            verdict = VERDICTS.index(answer["verdict"]) + 1
            answered = Status(trigger=trigger.number, verdict=verdict, job=trigger.job, cause=answer["cause"])
            for link, shown in self._shown.items():
                shown = answered if self._awaited.get(link) is trigger else shown
                self._shown[link] = shown._replace(ready=int(self._work is None))
            self.station.busy = self._work is not None
            if trigger is self._latest:
                self.last_answer = answer
                for listener in self.on_answer:
                    listener(answer)
        self.station.announce()

    def _remember(self, link: str, awaiting: Trigger | None = None) -> None:
        try:
            with self.station.recording():
                self.station.history.remember(link, self._requests[link], awaiting=awaiting)
        except NotRecorded:
            self._unsaved.add(link)
            raise
        self._unsaved.discard(link)

    def _catch_up(self) -> None:
        """Or else a number that came while the history was down would be new after a restart."""
        for link in self._unsaved.copy():
            with self._lock, suppress(NotRecorded):
                self._remember(link)

    def _hold(self, seconds: float) -> None:
        self._held_until = max(self._held_until, time.monotonic() + seconds)

    def _resume(self) -> None:
        """Answer what the last run could not, and wait out any frame that it was still owed."""
        for trigger in self.station.history.unanswered():
            if self._requests[trigger.link].trigger == trigger.number:
                self._await(trigger)
            self._refuse(trigger, "The station stopped before this trigger was answered.", Cause.ERROR)
        for piece in self.station.history.search(verdict="uninspected", limit=1):
            if self.camera.is_fired_by_the_line:
                age = time.time() - datetime.fromisoformat(piece["inspected_at"]).timestamp()
                self._hold(2 * self.timeout - max(age, 0))
