"""What `detect` and `inspect` share: a feed of pictures, and outputs that overwrite nothing of the user's."""

import threading
from collections.abc import Generator
from contextlib import nullcontext
from pathlib import Path

from partsight._utils.guard import Kind, guard_outputs
from partsight._utils.signals import catching_interrupt
from partsight.cli.display.console import err, tracked
from partsight.errors import PartsightError
from partsight.outputs.result_files import Keeping
from partsight.sources.feed import Feed
from partsight.sources.frame import Frame, ReadError


class Stream:
    def __init__(self, feed: Feed, bit_depth: int) -> None:
        self.feed, self.bit_depth, self.dropped = feed, bit_depth, 0

    @property
    def keeping(self) -> Keeping:
        """Results that cannot be made again are never replaced."""
        return "log" if self.feed.endless else "whole" if self.feed.only_stills else "streamed"

    def protect(self, *outputs: tuple[Path | None, Kind]) -> None:
        guard_outputs(*outputs, inputs=(file.path for file in self.feed.files))

    def frames(self, description: str) -> Generator[Frame | ReadError, None, None]:
        """Ctrl-C is the usual end of a camera, a stream or a watch."""
        feed, count = self.feed, 0
        if feed.endless:
            err.print(f"{description} until Ctrl-C.")
        with (
            catching_interrupt(also_termination=True)
            if feed.endless
            else nullcontext(threading.Event()) as stop
        ):
            frames = feed.frames(self.bit_depth, stop)
            for frame in (
                frames if feed.endless else tracked(frames, description, feed.only_stills * len(feed.files))
            ):
                count += 1
                self.dropped += frame.origin.dropped or 0
                yield frame
        if feed.live:
            err.print(f"Frames dropped, as they came faster than they could be read: {self.dropped}.")
        if not count:
            raise PartsightError("No image arrived, so nothing was read. Check the source.")
