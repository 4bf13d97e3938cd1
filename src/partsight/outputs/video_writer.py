"""Writing an MP4 file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from partsight.errors import PartsightError

MOST_TICKS = 65_535  # in a second, that MPEG-4 can count


class VideoWriter:
    def __init__(self, path: Path, rate: float, size: tuple[int, int], *, live: bool = False) -> None:
        """What was written of a `live` source cannot be made again, so it plays even after a crash."""
        self.path, self.live = path, live
        self.size = size[0] + size[0] % 2, size[1] + size[1] % 2  # colour is stored for pairs of pixels
        path.parent.mkdir(parents=True, exist_ok=True)
        options = {"movflags": "frag_keyframe+empty_moov"} if live else {}
        self.container = av.open(str(path.absolute()), "w", format="mp4", options=options)
        period = (1 / Fraction(rate)).limit_denominator(MOST_TICKS) or Fraction(1, MOST_TICKS)
        self.stream = self.container.add_stream("mpeg4", 1 / period)
        self.stream.width, self.stream.height = self.size
        self.stream.codec_context.options = {"qmin": "3", "qmax": "3"}  # one quality, whatever the size
        self.stream.codec_context.thread_count = 1  # the other cores are the network's
        self.failed = False

    def add(self, rgb: np.ndarray) -> None:
        with self._checked():
            frame = av.VideoFrame.from_ndarray(_fitted(rgb, *self.size), format="rgb24")
            self.container.mux(self.stream.encode(frame))

    def close(self) -> None:
        if not self.failed:
            with self._checked():
                self.container.mux(self.stream.encode(None))
                self.container.close()

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            self.failed = True
            with suppress(av.FFmpegError):
                self.container.close()
            if not self.live:
                self.path.unlink(missing_ok=True)
            raise PartsightError(
                f"{self.path} cannot be written as a video of {self.size[0]}x{self.size[1]} "
                f"({error.strerror}). Draw somewhere else, or leave out --draw."
            ) from error


def _fitted(rgb: np.ndarray, width: int, height: int) -> np.ndarray:
    """A stream may change its size, and a frame that was not read has only its banner."""
    if (scale := min(width / rgb.shape[1], height / rgb.shape[0])) < 1 or scale > 1.01:
        size = [max(1, int(side * scale)) for side in rgb.shape[1::-1]]
        rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(rgb, 0, height - len(rgb), 0, width - rgb.shape[1], cv2.BORDER_CONSTANT)
