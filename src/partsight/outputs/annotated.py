"""Where `--draw` puts its pictures: one for each image, and a video for each video."""

import time
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from partsight._utils.guard import Kind, guard_outputs
from partsight.errors import PartsightError
from partsight.images import IMAGE_SUFFIXES, save_image, written_by_partsight
from partsight.sources.feed import LIVE, Feed
from partsight.sources.frame import Origin

PICTURE = Kind("a picture that Partsight made", written_by_partsight)
VIDEO = Kind("known as Partsight's", lambda _: False)  # a video carries no mark of its maker


def picture_path(folder: Path, name: str) -> Path:
    return folder / (name if Path(name).suffix.lower() in IMAGE_SUFFIXES else f"{name}.png")


def save_picture(path: Path, rgb: np.ndarray) -> None:
    """With the mark that lets a later run replace it."""
    guard_outputs((path, PICTURE))
    save_image(path, rgb, software="Partsight")


class AnnotatedWriter:
    def __init__(self, folder: Path, feed: Feed) -> None:
        self.folder = folder
        stills = [*feed.in_memory, *(file.name for file in feed.files if not file.is_video)]
        self.stills = [picture_path(folder, name) for name in stills]
        names = {file.name: f"{file.name.removesuffix('.mp4')}.mp4" for file in feed.files if file.is_video}
        if feed.live:
            names[LIVE] = f"{LIVE}-{time.strftime('%Y%m%d-%H%M%S')}.mp4"
        self.films = {name: folder / film for name, film in names.items()}
        self.writer: cv2.VideoWriter | None = None
        self.filming, self.size = "", (0, 0)

    @property
    def outputs(self) -> list[tuple[Path, Kind]]:
        return [*((path, PICTURE) for path in self.stills), *((path, VIDEO) for path in self.films.values())]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.writer:
            self.writer.release()

    def add(self, origin: Origin, rgb: np.ndarray) -> None:
        if origin.name in self.films and origin.time is None:
            return  # news of a video that could not be read on
        if origin.rate is None:
            save_picture(picture_path(self.folder, origin.name), rgb)
            return
        if origin.name != self.filming:
            self._start_video(origin.name, origin.rate, (rgb.shape[1], rgb.shape[0]))
        assert self.writer
        # A stream may change its size, and the writer would skip such frames in silence.
        self.writer.write(cv2.cvtColor(cv2.resize(rgb, self.size), cv2.COLOR_RGB2BGR))

    def _start_video(self, name: str, rate: float, size: tuple[int, int]) -> None:
        self.__exit__()
        path = self.films[name]
        guard_outputs((path, VIDEO))
        path.parent.mkdir(parents=True, exist_ok=True)
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        self.writer = cv2.VideoWriter(str(path.absolute()), cv2.CAP_FFMPEG, codec, round(rate, 2), size)
        self.filming, self.size = name, size
        if not self.writer.isOpened():
            raise PartsightError(
                f"{path} cannot be written as a video of {size[0]}x{size[1]}. Leave out --draw."
            )
