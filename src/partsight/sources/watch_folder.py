"""Following a folder that a camera writes into."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from partsight.images import PICTURE_SUFFIXES, VIDEO_SUFFIXES, read_content
from partsight.sources.arrivals import Arrival, Arrivals, copy_of
from partsight.sources.folder_changes import FolderChanges
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.sources.freeze import FreezeCheck, frozen
from partsight.sources.image_files import drawn_into, read_image, reading

POLL_SECONDS = 0.002
IDLE_SECONDS = 0.02  # after which a waiting file may have become due, or the watch been stopped


def watch(
    folder: Path,
    bit_depth: int | Callable[[], int],
    stop: threading.Event,
    *,
    leave_out: Path | None = None,
    is_done: Callable[[Origin], bool] = lambda _: False,
    objection: Callable[[Origin], str | None] = lambda _: None,
) -> Iterator[Frame | ReadError]:
    """Each picture as soon as it is whole, and again if it is written anew. None goes without an answer.

    Those that are there at the start come oldest first, whenever no new one waits, unless `is_done` says so.
    `objection` is asked before each is decoded, and may give a reason not to.
    """
    watcher = Watcher(folder, bit_depth, leave_out, is_done, objection)
    watcher.look(time.monotonic(), at_start=True)
    ended, faults = threading.Event(), list[Exception]()
    looking = threading.Thread(target=_keep_looking, args=(watcher, ended, faults), daemon=True)
    looking.start()
    try:
        while not stop.is_set() and not faults:
            if frame := watcher.next_frame(time.monotonic()):
                yield frame
                continue
            with watcher.arrivals.change:
                if not watcher.arrivals.take(time.monotonic()):
                    watcher.arrivals.change.wait(IDLE_SECONDS)
    finally:
        ended.set()
        looking.join()
    yield from watcher.arrivals.left_over(is_done)
    if faults:
        raise faults[0]


def _keep_looking(watcher: "Watcher", ended: threading.Event, faults: list[Exception]) -> None:
    pause, last = POLL_SECONDS, False
    try:
        while not last:
            last, began = ended.wait(pause), time.thread_time()
            watcher.look(time.monotonic())
            pause = min(max(POLL_SECONDS, 3 * (time.thread_time() - began)), 0.1)  # longer for a large folder
    except Exception as error:
        faults.append(error)


class Watcher:
    """The two halves of a watch, which run in a thread each. They have no clock, and are told the time."""

    def __init__(
        self,
        folder: Path,
        bit_depth: int | Callable[[], int],
        leave_out: Path | None = None,
        is_done: Callable[[Origin], bool] = lambda _: False,
        objection: Callable[[Origin], str | None] = lambda _: None,
    ) -> None:
        is_drawn, suffixes = drawn_into(leave_out, folder), PICTURE_SUFFIXES | VIDEO_SUFFIXES
        self.changes = FolderChanges(
            folder, lambda path: path.suffix.lower() in suffixes and not is_drawn(path)
        )
        self.arrivals, self.freeze = Arrivals(folder), FreezeCheck()
        self.bit_depth, self.is_done, self.objection = bit_depth, is_done, objection
        self._last_before_start: bytes | None = None  # as a restart does not mend a frozen camera

    def look(self, now: float, *, at_start: bool = False) -> None:
        self.arrivals.note(changes := self.changes.since_last_call(now), now, at_start=at_start)
        if at_start and changes:
            self._last_before_start = copy_of(next(reversed(changes)))

    def next_frame(self, now: float) -> Frame | ReadError | None:
        """The next frame or error, or None if there is nothing for the moment."""
        if not (arrival := self.arrivals.take(now)):
            return None
        if arrival.old and self.is_done(arrival.origin):
            self.arrivals.finish(arrival)
            return None
        if not self.arrivals.load(arrival, now):
            return None
        frame = self._decode(arrival)
        if not frame or not self.arrivals.finish(arrival, decoded=isinstance(frame, Frame)):
            return None
        # Each camera may have a subfolder, and old files come between its new ones.
        frame = self.freeze.check(frame, camera=(arrival.path.parent, arrival.old))
        if arrival.old or isinstance(frame, ReadError):
            return frame
        last, self._last_before_start = self._last_before_start, None
        return frozen(frame) if last and frame.content == last else frame

    def _decode(self, arrival: Arrival) -> Frame | ReadError | None:
        origin, content = arrival.origin, arrival.content
        if arrival.done:
            return None
        if arrival.lost:
            advice = "Have the camera give each picture a new name, and leave it there."
            return ReadError(origin, f"{origin}: {arrival.lost} before it could be read. {advice}", content)
        if reason := self.objection(origin):
            return ReadError(origin, reason, content)
        bit_depth = self.bit_depth() if callable(self.bit_depth) else self.bit_depth
        if content is None:  # too large to hold, or closed to us
            frame = read_image(arrival.path, origin, bit_depth)
        else:
            frame = reading(origin, partial(read_content, content, origin.source, bit_depth))
        if isinstance(frame, ReadError) and self.arrivals.defer(arrival):
            return None
        return replace(frame, content=content)
