"""Where `--draw` puts its pictures: one for each image, and a video for each video."""

import time
from pathlib import Path
from typing import Self

import numpy as np

from partsight._utils.guard import Kind, guard_outputs
from partsight.images import IMAGE_SUFFIXES, save_image, written_by_partsight
from partsight.outputs.video_writer import VideoWriter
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
        self.writer: VideoWriter | None = None
        self.filming: str | None = None

    @property
    def outputs(self) -> list[tuple[Path, Kind]]:
        return [*((path, PICTURE) for path in self.stills), *((path, VIDEO) for path in self.films.values())]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.writer:
            self.writer.close()
        self.writer = self.filming = None

    def add(self, origin: Origin, rgb: np.ndarray, *, was_read: bool = True) -> None:
        """A frame that was not read gives no size, so it starts no video."""
        if origin.name not in self.films:
            save_picture(picture_path(self.folder, origin.name), rgb)
            return
        if origin.name != self.filming and origin.rate and was_read:
            self.__exit__()
            path, size = self.films[origin.name], (rgb.shape[1], rgb.shape[0])
            guard_outputs((path, VIDEO))
            self.writer, self.filming = (
                VideoWriter(path, origin.rate, size, live=origin.name == LIVE),
                origin.name,
            )
        if self.writer and origin.name == self.filming and origin.rate:
            self.writer.add(rgb)
