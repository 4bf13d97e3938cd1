"""The pixels of a frame once more, for results that are kept without them."""

import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from partsight.errors import ImageError
from partsight.images import read_rgb
from partsight.sources.feed import Feed
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.sources.image_files import stamp_of
from partsight.sources.video import read_video


class Replay:
    """Reads a feed's frames again, and is made before the feed is read. In order, a video decodes once."""

    _lock = threading.Lock()
    _video: Iterator[Frame | ReadError] = iter(())
    _last: Frame | ReadError | None = None

    def __init__(self, feed: Feed, bit_depth: int) -> None:
        self.in_memory, self.bit_depth = feed.kept_in_memory(), bit_depth
        self.files = {file.name: (file.path.absolute(), stamp_of(file.path)) for file in feed.files}

    def __getstate__(self) -> dict[str, object]:
        """The state without the open video, so that results can come back from another process."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def rgb(self, origin: Origin) -> np.ndarray:
        if origin.name in self.in_memory:
            return read_rgb(self.in_memory[origin.name], self.bit_depth)
        path, stamp = self.files[origin.name]
        if stamp_of(path) == stamp:
            if origin.frame is None:
                return read_rgb(path, self.bit_depth)
            with self._lock:
                if isinstance(frame := self._frame(path, origin, origin.frame), Frame):
                    return frame.rgb
        raise ImageError(f"{origin.source} has changed or gone since it was read, so this result is not its.")

    def _frame(self, path: Path, origin: Origin, number: int) -> Frame | ReadError | None:
        last = self._last
        if not last or last.origin.name != origin.name or (last.origin.frame or 0) > number:
            self._video, self._last = read_video(path, origin), None
        if not self._last or self._last.origin.frame != number:
            self._last = next((frame for frame in self._video if frame.origin.frame == number), None)
        return self._last
