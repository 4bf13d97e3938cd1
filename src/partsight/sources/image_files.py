"""The files that a command is pointed at."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from partsight._utils.folders import below_common_folder, walk
from partsight.errors import ImageError, PartsightError
from partsight.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES, ImageSource, read_rgb, written_by_partsight
from partsight.sources.frame import Frame, Origin, ReadError

OUT_OF_MEMORY = "is too large for the memory of this machine. Scale it down."


@dataclass(frozen=True)
class ImageFile:
    path: Path
    name: str  # relative, and unique among the files of one command

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES

    @property
    def origin(self) -> Origin:
        return Origin(self.path.as_posix(), self.name)


class Stamp(NamedTuple):
    """Tells one version of a file from the next."""

    written: int  # ns
    size: int
    identity: int
    touched: int  # ns; a copy keeps the time of writing, but not this one

    @property
    def arrived(self) -> float:
        return max(self.written, self.touched) / 1e9


def stamp_of(path: Path) -> Stamp | None:
    with suppress(OSError):
        status = path.stat()
        return Stamp(status.st_mtime_ns, status.st_size, status.st_ino, status.st_ctime_ns)
    return None


def read_image(image: ImageSource, origin: Origin, bit_depth: int) -> Frame | ReadError:
    return reading(origin, partial(read_rgb, image, bit_depth))


def reading(origin: Origin, decode: Callable[[], np.ndarray]) -> Frame | ReadError:
    try:
        return Frame(origin, decode())
    except ImageError as error:
        return ReadError(origin, str(error))
    except (MemoryError, cv2.error):
        return ReadError(origin, f"{origin}: {OUT_OF_MEMORY}")


def list_images(
    sources: Sequence[Path], *, leave_out: Path | None = None, suffixes: Collection[str] = IMAGE_SUFFIXES
) -> list[ImageFile]:
    """Each named file, and the images in and below each named folder, once and in order.

    A named file is listed even if it is missing, so that it is reported like any unreadable one.
    """
    files: dict[Path, ImageFile] = {}
    for source in sources:
        if not (inside := _files_at(source, suffixes, leave_out)):
            kinds = ", ".join(sorted(IMAGE_SUFFIXES))
            raise PartsightError(f"{source} holds no images. Give a folder with files ending in {kinds}.")
        for file in inside:
            files.setdefault(Path(os.path.abspath(file.path)), file)  # noqa: PTH100, links keep their names
    if max(Counter(file.name.casefold() for file in files.values()).values(), default=1) == 1:
        return list(files.values())
    names = below_common_folder(list(files))
    return [ImageFile(file.path, name) for file, name in zip(files.values(), names, strict=True)]


def _files_at(source: Path, suffixes: Collection[str], leave_out: Path | None) -> list[ImageFile]:
    if not source.is_dir():
        return [ImageFile(source, source.name)]
    is_drawn = drawn_into(leave_out, source)
    paths = [path for path in walk(source) if path.suffix.lower() in suffixes and not is_drawn(path)]
    return [ImageFile(path, path.relative_to(source).as_posix()) for path in paths]


def drawn_into(leave_out: Path | None, folder: Path) -> Callable[[Path], bool]:
    """A test for what Partsight drew into `leave_out`, inside the folder, and must not take for input."""
    if not leave_out or folder.resolve() not in leave_out.resolve().parents:
        return lambda _: False
    drawn = folder / leave_out.resolve().relative_to(folder.resolve())
    return lambda path: path.is_relative_to(drawn) and (path.suffix == ".mp4" or written_by_partsight(path))
