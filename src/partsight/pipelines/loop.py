"""The loop that `detect` and `inspect` share: read a frame, work on it, record it, draw it."""

import os
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from partsight._utils.guard import Kind, guard_outputs
from partsight.errors import PartsightError
from partsight.outputs.annotated import AnnotatedWriter
from partsight.outputs.layouts import Layout
from partsight.outputs.result_files import Keeping, recording, records_kind
from partsight.outputs.watch_memory import WatchMemory
from partsight.pipelines.results import R, Result, Results
from partsight.runtime.card import ModelCard
from partsight.sources.feed import Feed, Sources
from partsight.sources.frame import Frame, ReadError
from partsight.sources.live import usual_size
from partsight.sources.replay import Replay

PathLike = str | os.PathLike[str]
AnyResults = TypeVar("AnyResults", bound=Results)


class Loop:
    """Everything is checked when it is made, before any frame is read."""

    def __init__(
        self,
        source: Sources,
        card: ModelCard,
        *,
        records: Sequence[tuple[PathLike | None, Layout]],
        draw: PathLike | None,
        watch: bool,
        stream: bool,
        stop: threading.Event | None,
        other_outputs: Sequence[tuple[Path | None, Kind]] = (),
    ) -> None:
        self.feed = Feed(source, watch=watch, leave_out=optional_path(draw))
        self.card, self.stream, self.stop = card, stream, stop or threading.Event()
        if self.feed.endless and not stream:
            raise PartsightError(
                "A camera, a URL or a watch may never end. Add stream=True, and loop over it."
            )
        self.records = [(Path(path), layout) for path, layout in records if path is not None]
        self.pictures = None if draw is None else AnnotatedWriter(Path(draw), self.feed)
        guard_outputs(
            *((path, records_kind(self.keeping, layout)) for path, layout in self.records),
            *(self.pictures.outputs if self.pictures else ()),
            *other_outputs,
            inputs=(file.path for file in self.feed.files),
        )

    @property
    def keeping(self) -> Keeping:
        """Results that cannot be made again are never replaced."""
        return "log" if self.feed.endless else "streamed" if self.feed.total is None else "whole"

    def run(self, work: Callable[[Frame | ReadError], R]) -> Generator[R, None, None]:
        """Each result is in every output before it is yielded."""
        result = None
        with ExitStack() as stack:
            writers = [
                stack.enter_context(recording(path, self.keeping, layout)) for path, layout in self.records
            ]
            if self.pictures:
                stack.enter_context(self.pictures)
            logs = [(path, layout) for path, layout in self.records if self.feed.watched and path.is_file()]
            memory = WatchMemory(logs)
            stack.callback(memory.end)
            frames = self.feed.frames(
                self.card.preprocessing.bit_depth,
                self.stop,
                size=usual_size(self.card),
                is_done=memory.holds,
                objection=memory.begin,
            )
            for frame in stack.enter_context(closing(frames)):
                result = work(frame)
                for write in writers:
                    write(result.to_json())
                memory.end()
                if self.pictures and (picture := _picture(result)) is not None:
                    self.pictures.add(result.origin, picture, was_read=isinstance(frame, Frame))
                yield result
        if result is None:
            raise PartsightError("No new image arrived, so nothing was read. Check the source.")

    def deliver(self, results: AnyResults) -> AnyResults:
        """As a stream, or else whole. Pixels are then dropped, and read again for whoever wants them."""
        if self.stream:
            return results
        replay = Replay(self.feed, self.card.preprocessing.bit_depth)
        return results.collect(
            lambda result: replace(result, pixels=result.pixels and partial(replay.rgb, result.origin))
        )


def _picture(result: Result) -> np.ndarray | None:
    try:
        return result.annotated()
    except (MemoryError, cv2.error):  # one huge image must not end a watch
        return replace(result, pixels=None).annotated()


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def refuse_options_of_opening(kind: str, **options: object) -> None:
    """For a model that is given open, and on which they would have no effect."""
    if given := [name for name, value in options.items() if value is not None]:
        raise PartsightError(f"The {kind} is open already. Give `{given[0]}` to the call that opens it.")
