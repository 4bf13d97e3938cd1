"""All the pictures that a command is pointed at, one after another."""

import os
import re
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from partsight._utils.ahead import one_ahead
from partsight.errors import PartsightError
from partsight.images import PICTURE_SUFFIXES, VIDEO_SUFFIXES, ImageSource
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.sources.image_files import ImageFile, list_images, read_image
from partsight.sources.live import read_live
from partsight.sources.video import read_video
from partsight.sources.watch_folder import watch

LIVE = "live"  # the name of a camera or stream among the outputs

InMemory = np.ndarray | Image.Image
Source = ImageSource | int
Sources = Source | Iterable[Source]


class Feed:
    """Images, videos and folders of them; or one camera or stream; or one folder that is watched.

    What Partsight drew into `leave_out` earlier is not taken for input.
    """

    def __init__(self, source: Sources, *, watch: bool = False, leave_out: Path | None = None) -> None:
        sources, self._generator = _listed(source)
        self.leave_out, self._keeping = leave_out, False
        self.in_memory = {
            f"image-{number}": each for number, each in enumerate(sources) if isinstance(each, InMemory)
        }
        paths = [Path(each) for each in sources if isinstance(each, str | os.PathLike)]
        self.live = next((str(each) for each in sources if is_live(each)), None)
        if watch and (len(sources) > 1 or not paths or not paths[0].is_dir()):
            raise PartsightError("--watch follows one folder. Give that folder as the only source.")
        if self.live and len(sources) > 1:
            raise PartsightError(f"{shown(self.live)} has no end, so give it as the only source.")
        if self.in_memory and paths:
            raise PartsightError("Give either paths or images that are in memory, not both in one call.")
        self.watched = paths[0] if watch else None
        if self.watched and leave_out and self.watched.resolve().is_relative_to(leave_out.resolve()):
            raise PartsightError(f"{leave_out} holds the folder that is watched. Draw somewhere else.")
        self.files: list[ImageFile] = []
        if not self.endless:
            self.files = list_images(paths, leave_out=leave_out, suffixes=PICTURE_SUFFIXES | VIDEO_SUFFIXES)

    @property
    def endless(self) -> bool:
        return bool(self.live or self.watched)

    @property
    def total(self) -> int | None:
        """The number of frames, if there are only still images."""
        if self.endless or self._generator or any(file.is_video for file in self.files):
            return None
        return len(self.files) + len(self.in_memory)

    def kept_in_memory(self) -> dict[str, InMemory]:
        """The images in memory by name, which from now on include a copy of each from a generator."""
        self._keeping = True
        return self.in_memory

    def frames(
        self,
        bit_depth: int,
        stop: threading.Event,
        *,
        size: tuple[int, int] | None = None,
        is_done: Callable[[Origin], bool] = lambda _: False,
        objection: Callable[[Origin], str | None] = lambda _: None,
    ) -> Generator[Frame | ReadError, None, None]:
        """Each frame or read error. `stop` ends an endless source; the rest go to `read_live` or `watch`."""
        if folder := self.watched:
            yield from watch(
                folder, bit_depth, stop, leave_out=self.leave_out, is_done=is_done, objection=objection
            )
        elif live := self.live:
            address = int(live) if live.isdecimal() else live
            yield from read_live(address, Origin(shown(live), LIVE), stop, size=size)
        elif self._generator:
            # Not read ahead: it may be a camera's, which has no end and fills one buffer again and again.
            for number, image in enumerate(takewhile(lambda _: not stop.is_set(), self._generator)):
                name = f"image-{number}"
                if not isinstance(image, InMemory):
                    yield ReadError(Origin(name, name), f"{name}: is {type(image).__name__}, not an image.")
                    continue
                if self._keeping:
                    self.in_memory[name] = image = image.copy()
                yield read_image(image, Origin(name, name), bit_depth)
        else:
            yield from one_ahead(
                self._finite(bit_depth), lambda each: each.rgb.nbytes if isinstance(each, Frame) else 0
            )

    def _finite(self, bit_depth: int) -> Iterator[Frame | ReadError]:
        for name, image in self.in_memory.items():
            yield read_image(image, Origin(name, name), bit_depth)
        for file in self.files:
            if file.is_video:
                yield from read_video(file.path, file.origin)
            else:
                yield read_image(file.path, file.origin, bit_depth)


def _listed(source: Any) -> tuple[list[Source], Iterator[object] | None]:
    """All the sources; or of a generator of images the first, and the whole of it to come."""
    if isinstance(source, str | bytes | np.ndarray) or not isinstance(source, Iterable):
        source = [source]
    rest = iter(source)
    sources = list(islice(rest, 1))
    if sources and isinstance(sources[0], InMemory) and not isinstance(source, Sequence):
        return sources, chain(sources, rest)
    sources += rest
    if not sources:
        raise PartsightError("The list of sources is empty. Give an image, a video, a folder or a camera.")
    for each in sources:
        if isinstance(each, bool) or not isinstance(each, Source):
            raise PartsightError(
                "A source is a path, a URL, a camera's number, a PIL image or an RGB array, "
                f"not {type(each).__name__}."
            )
    return sources, None


def is_live(source: Source) -> bool:
    """Whether it is a camera or a URL."""
    if not isinstance(source, str):
        return isinstance(source, int)
    if re.fullmatch(r"\d{1,3}", source):
        return not Path(source).exists()
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]+://|/dev/(video\d|v4l/)", source))


def shown(address: str) -> str:
    """An address fit for a log: without the login, which may be before the host or in the query."""
    if "://" not in address:
        return address
    scheme, _, rest = address.partition("://")
    login, _, place = rest.rpartition("@")
    if re.search(r"[/?].*=", login):  # the @ may be part of a password in the query
        place = "" if ":" in re.split("[/?]", login)[0] or "@" in login else re.split("[/?]", login)[0]
    host, slash, path = re.split("[?#]", place)[0].partition("/")
    return f"{scheme}://{host}{'' if '=' in path else slash + path}"
