"""Noticing a camera that has frozen. A real sensor has noise, and never gives the same picture twice."""

import time
from collections.abc import Hashable

import numpy as np

from partsight.sources.frame import Frame, ReadError

# A video codec may repeat a still scene exactly, so a live stream gets this long.
LIVE_SECONDS = 2.0
MOST_CAMERAS = 8  # whose last pictures are kept


class FreezeCheck:
    """Notices when one live source repeats a picture. A recording does so by design, and needs none."""

    def __init__(self, seconds: float = 0.0) -> None:
        """`seconds` is how long a picture may stay the same: 0 where each frame is a piece."""
        self.seconds = seconds
        self._last: dict[Hashable, np.ndarray] = {}  # of each camera, the latest at the end
        self._since = 0.0

    def check(self, frame: Frame | ReadError, camera: Hashable = None) -> Frame | ReadError:
        """The frame, or an error if it is frozen. Each `camera` is kept apart, so none hides among others."""
        if isinstance(frame, ReadError):
            return frame
        now = time.monotonic() if frame.origin.seen is None else frame.origin.seen
        return frozen(frame, self.seconds) if self.is_frozen(frame.rgb, now, camera) else frame

    def is_frozen(self, rgb: np.ndarray, now: float, camera: Hashable = None) -> bool:
        latest = next(reversed(self._last.values()), None)
        own = self._last.pop(camera, None)
        same = next((last for last in (own, latest) if _equal(last, rgb)), None)
        # A copy, as whoever gets the frame may draw on it.
        self._last[camera] = rgb.copy() if same is None else same
        if len(self._last) > MOST_CAMERAS:
            del self._last[next(iter(self._last))]
        if same is None:
            self._since = now
        return same is not None and (not self.seconds or now - self._since >= self.seconds)


def frozen(frame: Frame, seconds: float = 0.0) -> ReadError:
    fault = f"has not changed for {seconds:g} s" if seconds else "equals the last picture exactly"
    message = f"{frame.origin}: {fault}, so the camera seems frozen. Check it, and its trigger."
    return ReadError(frame.origin, message, frame.content, frozen=True)


def _equal(last: np.ndarray | None, rgb: np.ndarray) -> bool:
    if last is None or last.shape != rgb.shape:
        return False
    middle = len(rgb) // 2
    return np.array_equal(last[middle], rgb[middle]) and np.array_equal(last, rgb)  # one row is quicker
