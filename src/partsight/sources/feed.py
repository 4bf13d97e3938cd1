"""All the pictures that a command is pointed at, one after another."""

import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from partsight.errors import PartsightError
from partsight.images import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from partsight.sources.files import (
    ImageFile,
    files_under,
    list_images,
    read_file,
)
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.sources.video import read_live, read_video
from partsight.sources.watch_folder import watch

LIVE = "live"  # the name of a camera or stream among the outputs
MOST_BYTES_AHEAD = 100_000_000


class Feed:
    """Images, videos and folders of them; or one camera or stream; or one folder that is watched.

    What Partsight drew into `leave_out` earlier is not taken for input.
    """

    def __init__(
        self, sources: Sequence[str], *, watching: bool = False, leave_out: Path | None = None
    ) -> None:
        self.leave_out, self.watched = leave_out, Path(sources[0]) if watching else None
        self.live = next(filter(_is_live, sources), None)
        if watching and (len(sources) > 1 or not Path(sources[0]).is_dir()):
            raise PartsightError("--watch follows one folder. Give that folder as the only source.")
        if self.live and len(sources) > 1:
            raise PartsightError(f"{_shown(self.live)} has no end, so give it as the only source.")
        if self.watched and leave_out and self.watched.resolve().is_relative_to(leave_out.resolve()):
            raise PartsightError(f"{leave_out} holds the folder that is watched. Draw somewhere else.")
        self.files: list[ImageFile] = []
        if not self.endless:
            suffixes = PICTURE_SUFFIXES | VIDEO_SUFFIXES
            self.files = list_images(list(map(Path, sources)), leave_out=leave_out, suffixes=suffixes)

    @property
    def endless(self) -> bool:
        return bool(self.live or self.watched)

    @property
    def only_stills(self) -> bool:
        return not self.endless and not any(file.is_video for file in self.files)

    def frames(self, bit_depth: int, stop: threading.Event) -> Iterator[Frame | ReadError]:
        """`stop` ends a source that has no end of its own."""
        if folder := self.watched:
            return watch(lambda: files_under(folder, PICTURE_SUFFIXES, self.leave_out), bit_depth, stop)
        if live := self.live:
            origin = Origin(_shown(live), LIVE)
            return read_live(int(live) if live.isdecimal() else live, origin, stop)
        return _one_ahead(self._from_files(bit_depth))

    def _from_files(self, bit_depth: int) -> Iterator[Frame | ReadError]:
        for file in self.files:
            if file.is_video:
                yield from read_video(file.path, file.origin)
            else:
                yield read_file(file, bit_depth)


def _one_ahead(frames: Iterator[Frame | ReadError]) -> Iterator[Frame | ReadError]:
    """The next picture is decoded while the network reads this one, unless they are huge."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, frames, None)
        while (frame := coming.result()) is not None:
            huge = isinstance(frame, Frame) and frame.rgb.nbytes > MOST_BYTES_AHEAD
            if huge:
                yield frame
            coming = pool.submit(next, frames, None)
            if not huge:
                yield frame


def _is_live(source: str) -> bool:
    if re.fullmatch(r"\d{1,3}", source):
        return not Path(source).exists()
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]+://|/dev/(video\d|v4l/)", source))


def _shown(address: str) -> str:
    """A camera's login is in its address, before the host or in the query. It must not reach a log."""
    if "://" not in address:
        return address
    scheme, _, rest = address.partition("://")
    login, _, place = rest.rpartition("@")
    if re.search(r"[/?].*=", login):  # the @ may be part of a password in the query
        place = "" if ":" in re.split("[/?]", login)[0] or "@" in login else re.split("[/?]", login)[0]
    host, slash, path = re.split("[?#]", place)[0].partition("/")
    return f"{scheme}://{host}{'' if '=' in path else slash + path}"
