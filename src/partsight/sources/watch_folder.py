"""Following a folder that a camera writes into."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from partsight.errors import DatasetError
from partsight.sources.files import ImageFile, Stamp, read_image, stamp_of
from partsight.sources.frame import Frame, ReadError

POLL_SECONDS = 0.1
SETTLING_SECONDS = 0.5  # without a change, before a file is opened
PATIENCE_SECONDS = 10.0  # without a change, before one that is not whole is given up
BLANK_TAIL = 4096  # bytes


@dataclass
class _Sighting:
    stamp: Stamp
    since: float  # that it has been unchanged
    waiting_since: float
    tried: bool = False
    in_doubt: bool = False  # it has settled, but does not look whole
    done: bool = False

    def lost_to(self, stamp: Stamp, now: float) -> bool:
        """Whether a change is another picture under the same name, rather than more of this one."""
        overtaken = (
            self.tried and not self.in_doubt
        )  # it had settled, and changed before or while it was read
        anew = stamp.identity != self.stamp.identity or stamp.size < self.stamp.size
        return not self.done and (anew or overtaken or now - self.waiting_since > 3 * PATIENCE_SECONDS)


def watch(
    listing: Callable[[], list[ImageFile]], bit_depth: int, stop: threading.Event
) -> Iterator[Frame | ReadError]:
    """Each listed file once it is whole, oldest first, and again if it is written anew."""
    sightings: dict[ImageFile, _Sighting] = {}
    while not stop.is_set():
        began = time.monotonic()
        stamps = {file: stamp for file in _patiently(listing) if (stamp := stamp_of(file.path))}
        now = time.monotonic()
        for file in sightings.keys() - stamps.keys():
            if not sightings.pop(file).done:
                yield ReadError(file.origin, f"{file.path}: was moved or deleted before it could be read.")
        for file, stamp in stamps.items():
            if (old := sightings.get(file)) is None or old.stamp != stamp:
                lost = old and old.lost_to(stamp, now)
                sightings[file] = _Sighting(
                    stamp, now, old.waiting_since if old and not (old.done or lost) else now
                )
                if lost:
                    advice = "Have the camera give each picture a new name."
                    yield ReadError(
                        file.origin, f"{file.path}: was overwritten before it could be read. {advice}"
                    )
        for file in sorted((file for file in stamps if not sightings[file].done), key=stamps.__getitem__):
            if not stop.is_set() and (frame := _read_if_whole(file, sightings[file], now, bit_depth)):
                sightings[file].done = True
                yield frame
        time.sleep(max(POLL_SECONDS, 2 * (now - began)))  # a large folder is listed less often
    for file, sighting in sightings.items():
        if not sighting.done:
            yield ReadError(file.origin, f"{file.path}: was not read before the watch ended.")


def _read_if_whole(
    file: ImageFile, sighting: _Sighting, now: float, bit_depth: int
) -> Frame | ReadError | None:
    if now - sighting.since < (PATIENCE_SECONDS if sighting.in_doubt else SETTLING_SECONDS):
        return None
    frame, sighting.tried = read_image(file.path, file.origin, bit_depth), True
    if stamp_of(file.path) != sighting.stamp:
        return None
    if not sighting.in_doubt and (isinstance(frame, ReadError) or _ends_blank(file.path)):
        sighting.in_doubt = True
        return None
    return frame


def _ends_blank(path: Path) -> bool:
    """Some writers give a file its size first. An uncompressed image then decodes before it is filled."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - BLANK_TAIL))
        return not any(file.read())
    return True


def _patiently(listing: Callable[[], list[ImageFile]]) -> list[ImageFile]:
    # A lot's folder may be cleared away while it is listed.
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(DatasetError):
            return listing()
        time.sleep(POLL_SECONDS)
    return listing()
