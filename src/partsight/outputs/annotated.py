"""Where `--draw` puts its pictures: one for each image, and a video for each video."""

import time
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from partsight.errors import PartsightError
from partsight.sources.feed import LIVE, Feed
from partsight.sources.files import ImageFile, output_paths, save_output
from partsight.sources.frame import Origin


class AnnotatedWriter:
    def __init__(self, folder: Path, feed: Feed) -> None:
        """Refuses now whatever would be overwritten later."""
        stills = [file for file in feed.files if not file.is_video]
        self.folder = folder
        self.paths = dict(zip((file.name for file in stills), output_paths(stills, folder), strict=True))
        names = {file.name: f"{file.name.removesuffix('.mp4')}.mp4" for file in feed.files if file.is_video}
        if feed.live:
            names[LIVE] = f"{LIVE}-{time.strftime('%Y%m%d-%H%M%S')}.mp4"
        self.films = {name: _vacant(folder / film) for name, film in names.items()}
        self.writer: cv2.VideoWriter | None = None
        self.filming, self.size = "", (0, 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.writer:
            self.writer.release()

    def add(self, origin: Origin, rgb: np.ndarray) -> None:
        if origin.name in self.films and origin.time is None:
            return  # news of a video that could not be read on
        if origin.rate is None:
            path = self.paths.get(origin.name)
            file = ImageFile(Path(origin.source), origin.name)
            save_output(path or output_paths([file], self.folder)[0], rgb)
            return
        if origin.name != self.filming:
            self._start_video(origin.name, origin.rate, (rgb.shape[1], rgb.shape[0]))
        assert self.writer
        # A stream may change its size, and the writer would skip such frames in silence.
        self.writer.write(cv2.cvtColor(cv2.resize(rgb, self.size), cv2.COLOR_RGB2BGR))

    def _start_video(self, name: str, rate: float, size: tuple[int, int]) -> None:
        self.__exit__()
        path = _vacant(self.films[name])
        path.parent.mkdir(parents=True, exist_ok=True)
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        self.writer = cv2.VideoWriter(str(path.absolute()), cv2.CAP_FFMPEG, codec, round(rate, 2), size)
        self.filming, self.size = name, size
        if not self.writer.isOpened():
            raise PartsightError(
                f"{path} cannot be written as a video of {size[0]}x{size[1]}. Leave out --draw."
            )


def _vacant(path: Path) -> Path:
    # A video carries no mark of its maker, so none is ever replaced.
    if path.exists():
        raise PartsightError(f"{path} is there already, and is left as it is. Write to another folder.")
    return path
