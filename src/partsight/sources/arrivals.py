"""The pictures that have arrived in a watched folder, and wait for their turn.

Each version of a file is copied into memory when it is first seen, so that it can still be judged after the
camera has overwritten or deleted it. A version that was only the beginning of the next one is dropped.
Every other one ends as a frame or as an error.
"""

import threading
import time
import zlib
from collections import Counter, OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakValueDictionary

from partsight.images import VIDEO_SUFFIXES
from partsight.sources.folder_changes import Changes
from partsight.sources.frame import Origin, ReadError
from partsight.sources.image_files import ImageFile, Stamp, stamp_of

MOST_BYTES = 500_000_000  # in memory. Further files wait on the disk.
SETTLING_SECONDS = 0.25  # without a change, for a file that may still be filled in
PATIENCE_SECONDS = 10.0  # without a change, for one that does not look whole
TOUCH_SECONDS = 0.05  # within which a writer may set a finished file's time
MOVING_SECONDS = 1.0  # between the going of a file's old name and the coming of its new one
BLOCK = 4096  # bytes
HEADER = 16  # bytes, which some writers fill in last
OVERWRITTEN = "was overwritten"


@dataclass(eq=False)
class Arrival:
    """One version of one file."""

    path: Path
    origin: Origin
    stamp: Stamp
    since: float  # that it has been unchanged
    due: float  # when it may be decoded
    old: bool  # it was there at the start
    content: bytes | None = None  # None while it waits on the disk, and once it is done
    checksums: tuple[int, int] | None = None  # of the content, and of its last block
    lost: str | None = None  # what happened to it
    final: bool = False  # it will not change any more, as it has gone or been replaced
    locked: bool = False  # it could not be copied, as on Windows while its writer has it open
    raced: bool = False  # it changed while it was copied, so the copy may be newer than `stamp`
    done: bool = False
    decoded: bool = False

    @property
    def may_grow(self) -> bool:
        return not self.final and self.due < self.since + PATIENCE_SECONDS


class Arrivals:
    """The queue of files. One thread calls `note`; another `take`, `load`, then `defer` or `finish`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.change = threading.Condition()
        self._latest: dict[Path, Arrival] = {}
        # Ordered sets. A piece on the line now must not wait for those that were there at the start.
        self._new = OrderedDict[Arrival, None]()
        self._old = OrderedDict[Arrival, None]()
        self._bytes = 0
        self._by_identity = WeakValueDictionary[int, Arrival]()
        self._just_gone: dict[Arrival, float] = {}
        self._black_ends = Counter[int]()  # for each size of file, the most zeros that a whole one ended in

    def note(self, changes: Changes, now: float, *, at_start: bool = False) -> None:
        self._just_gone = {each: at for each, at in self._just_gone.items() if now - at < MOVING_SECONDS}
        for path, stamp in changes.items():
            arrival = stamp and self._sighted(path, stamp, now, at_start)
            with self.change:
                if arrival:
                    self._add(arrival, now)
                elif before := self._latest.pop(path, None):
                    _supersede(before, "was moved or deleted", now)
                    self._just_gone[before] = now
                self.change.notify()

    def take(self, now: float) -> Arrival | None:
        with self.change:
            return next((each for queue in (self._new, self._old) for each in queue if each.due <= now), None)

    def load(self, arrival: Arrival, now: float) -> bool:
        """Whether it can be decoded now. A file that has waited is read again, to be sure of it."""
        if arrival.final or (arrival.content is not None and arrival.due == arrival.since):
            return True
        content = copy_of(arrival.path)
        with self.change:
            if arrival.final or arrival.done:
                return False
            changed = stamp_of(arrival.path) != arrival.stamp  # which `note` will soon hear of
            locked = content is None and now < arrival.since + PATIENCE_SECONDS  # by its writer, on Windows
            if changed or locked:
                arrival.due = now + TOUCH_SECONDS
                return False
            arrival.due = max(arrival.due, arrival.since + self._wait(content or b""))
            kept = content if arrival.due <= now or self._bytes < MOST_BYTES else None
            self._bytes += len(kept or b"") - len(arrival.content or b"")
            arrival.content, arrival.checksums = kept, _checksums(kept)
            return arrival.due <= now

    def defer(self, arrival: Arrival) -> bool:
        """Give a file that did not decode more time if it may still grow, and say whether it may."""
        with self.change:
            if deferred := arrival.may_grow:
                arrival.due = arrival.since + PATIENCE_SECONDS
            return deferred

    def finish(self, arrival: Arrival, *, decoded: bool = False) -> bool:
        """Take a file off the queue. False if it has meanwhile proved to be only a file's beginning."""
        with self.change:
            if arrival.done:
                return False
            if decoded and (zeros := _zeros_at_end(arrival.content or b"")):
                self._black_ends[arrival.stamp.size] = max(self._black_ends[arrival.stamp.size], zeros)
            arrival.done, self._bytes = True, self._bytes - len(arrival.content or b"")
            arrival.content, arrival.decoded = None, decoded
            self._new.pop(arrival, None)
            self._old.pop(arrival, None)
            return True

    def left_over(self, is_done: Callable[[Origin], bool]) -> list[ReadError]:
        # Without a time of writing, so that the next watch does not take them for judged.
        waiting = [*(each for each in self._old if not is_done(each.origin)), *self._new]
        origins = [replace(each.origin, arrived=None) for each in waiting]
        return [ReadError(origin, f"{origin}: was not read before the watch ended.") for origin in origins]

    def _sighted(self, path: Path, stamp: Stamp, now: float, at_start: bool) -> Arrival:
        file = ImageFile(path, path.relative_to(self.folder).as_posix())
        origin = replace(file.origin, arrived=stamp.arrived, seen=now)
        arrival = Arrival(path, origin, stamp, since=now, due=now, old=at_start)
        if at_start and time.time() - stamp.arrived > PATIENCE_SECONDS:  # nobody is writing it any more
            arrival.since -= PATIENCE_SECONDS - SETTLING_SECONDS
        elif self._bytes + stamp.size < MOST_BYTES or file.is_video:
            arrival.content = copy_of(path)
            arrival.checksums, arrival.locked = _checksums(arrival.content), arrival.content is None
            arrival.raced = stamp_of(path) != stamp
            arrival.due += self._wait(arrival.content or b"")
        return arrival

    def _wait(self, content: bytes) -> float:
        """The seconds to wait, since a file that was given its size first may decode before it is full."""
        if content.startswith(b"\xff\xd8") and content.endswith(b"\0"):
            return 0 if content.rstrip(b"\0").endswith(b"\xff\xd9") else PATIENCE_SECONDS
        if _zeros_at_end(content) > self._black_ends[len(content)]:  # more than a black ground has explained
            return PATIENCE_SECONDS
        return SETTLING_SECONDS if bytes(BLOCK) in content else 0

    def _add(self, arrival: Arrival, now: float) -> None:
        if same := self._seen_before(arrival):  # so it is no new piece, and is judged once
            arrival.old, arrival.origin = same.old, replace(arrival.origin, seen=same.origin.seen)
            self.finish(same)
            if self._latest.get(same.path) is same:
                del self._latest[same.path]
            arrival.done = arrival.decoded = same.decoded and arrival.checksums is not None
        if before := self._latest.get(arrival.path):
            in_place = before.stamp.identity == arrival.stamp.identity
            if in_place and _shows_nothing_new(before, arrival):
                before.raced = arrival.raced
                before.stamp, before.origin = arrival.stamp, replace(arrival.origin, seen=before.origin.seen)
                return
            if in_place and _continues(before, arrival):
                arrival.origin = replace(arrival.origin, seen=before.origin.seen)
                self.finish(before)
            else:
                _supersede(before, OVERWRITTEN, now, in_place)
            if in_place and _may_be_half_rewritten(before, arrival):
                arrival.due = max(arrival.due, now + SETTLING_SECONDS)
        self._latest[arrival.path] = self._by_identity[arrival.stamp.identity] = arrival
        if arrival.done:
            arrival.content = None
        else:
            (self._old if arrival.old else self._new)[arrival] = None
            self._bytes += len(arrival.content or b"")

    def _seen_before(self, arrival: Arrival) -> Arrival | None:
        """The same file under its last name; or one from before the start, whose rights may have been set."""
        same = self._by_identity.get(arrival.stamp.identity)
        if not same or (same.stamp.written, same.stamp.size) != (arrival.stamp.written, arrival.stamp.size):
            return None
        if same.checksums and arrival.checksums and same.checksums != arrival.checksums:
            return None
        if same.path == arrival.path:
            return same if same.old and not same.checksums else None
        moved = same in self._just_gone or (not same.final and not same.path.exists())
        return same if moved else None


def _supersede(arrival: Arrival, fate: str, now: float, in_place: bool = False) -> None:
    unsettled = arrival.due > now and (in_place or not arrival.may_grow)
    # Its writer has gone on to the next picture, so the zeros that it long ended in were a black ground.
    if fate == OVERWRITTEN and now - arrival.since >= SETTLING_SECONDS:
        unsettled = False
    if arrival.content is None or unsettled:
        arrival.lost = fate
    arrival.final, arrival.due = True, now


def _checksums(content: bytes | None) -> tuple[int, int] | None:
    return None if content is None else (zlib.crc32(content), zlib.crc32(content[-BLOCK:]))


def copy_of(path: Path) -> bytes | None:
    with suppress(OSError, MemoryError):
        # A pipe would block for ever. A video is only reported, once it has stopped growing.
        if path.is_file() and path.stat().st_size < MOST_BYTES and path.suffix.lower() not in VIDEO_SUFFIXES:
            return path.read_bytes()
    return None


def _zeros_at_end(content: bytes) -> int:
    """The number of zero bytes at the end. Less than a block counts as none."""
    return len(content) - len(content.rstrip(b"\0")) if content.endswith(bytes(BLOCK)) else 0


def _shows_nothing_new(before: Arrival, after: Arrival) -> bool:
    """Whether only the file's time or last bytes came. A later equal picture is a frozen camera's."""
    if before.checksums is None or after.content is None:
        return False
    if before.checksums == after.checksums:
        soon = before.raced or after.since - before.since < TOUCH_SECONDS
        return soon or after.stamp.written <= before.stamp.written
    grown = before.decoded and before.stamp.size < after.stamp.size
    return grown and zlib.crc32(after.content[: before.stamp.size]) == before.checksums[0]


def _continues(before: Arrival, after: Arrival) -> bool:
    if before.done or before.content is None or after.content is None:
        return before.locked and before.content is None and not before.done
    begun = before.content.rstrip(b"\0")[HEADER:]
    return not begun or (before.checksums != after.checksums and after.content.startswith(begun, HEADER))


def _may_be_half_rewritten(before: Arrival, after: Arrival) -> bool:
    """Whether the file may be the new picture's start and the old one's end, being overwritten in place."""
    if not before.checksums or not after.checksums or before.stamp.size != after.stamp.size:
        return False
    return before.checksums != after.checksums and before.checksums[1] == after.checksums[1]
