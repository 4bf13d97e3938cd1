"""Noticing a camera that has frozen. A real sensor has noise, and never gives the same picture twice."""

import time

import numpy as np

from partsight.sources.frame import Frame, ReadError

# A video codec may repeat a still scene exactly, so a live stream gets this long.
LIVE_SECONDS = 2.0


class FreezeCheck:
    """One for each camera. A recording repeats frames by design, and needs none."""

    def __init__(self, seconds: float = 0.0) -> None:
        """`seconds` is how long a picture may stay the same: 0 where each frame is a piece."""
        self.seconds = seconds
        self._last: np.ndarray | None = None
        self._since = 0.0

    def check(self, frame: Frame | ReadError) -> Frame | ReadError:
        if isinstance(frame, ReadError):
            return frame
        now = time.monotonic() if frame.origin.seen is None else frame.origin.seen
        if not self._repeats(frame.rgb):
            self._last, self._since = frame.rgb.copy(), now  # whoever gets the frame may draw on it
            return frame
        if self.seconds and now - self._since < self.seconds:
            return frame
        fault = (
            f"has not changed for {self.seconds:g} s" if self.seconds else "equals the last picture exactly"
        )
        message = f"{frame.origin}: {fault}, so the camera seems frozen. Check it, and its trigger."
        return ReadError(frame.origin, message, frame.content, frozen=True)

    def _repeats(self, rgb: np.ndarray) -> bool:
        last, middle = self._last, len(rgb) // 2
        if last is None or last.shape != rgb.shape:
            return False
        return np.array_equal(last[middle], rgb[middle]) and np.array_equal(last, rgb)  # one row is quicker
