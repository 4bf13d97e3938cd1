"""Cameras and streams, which do not wait: the newest frame is taken each time."""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import dropwhile, takewhile

import av
import cv2
import numpy as np

from partsight.runtime.card import ModelCard
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.sources.freeze import LIVE_SECONDS, FreezeCheck, frozen
from partsight.sources.video import USUAL_RATE, DecodedFrame, Video, every_frame

PATIENCE_SECONDS = 10.0  # for a stream to open, and for each frame
# TCP loses no packets. Frames pile up while a stream is analysed, so that is kept to a second.
STREAM_OPTIONS = {"rtsp_flags": "prefer_tcp", "analyzeduration": "1000000"}

# A frame as it was received. Only those that are taken are converted to RGB.
Received = Callable[[Origin], Frame | ReadError]


def read_live(
    address: str | int,
    origin: Origin,
    stop: threading.Event,
    *,
    size: tuple[int, int] | None = None,
    patience: float = PATIENCE_SECONDS,
) -> Iterator[Frame | ReadError]:
    """The newest frames until `stop` is set. A source that dies or exceeds `patience` gives an error.

    A USB camera is asked for frames of `size`, a width and a height.
    """
    closed = ReadError(
        origin, f"{origin.source}: cannot be opened. Check the address, the login and the cable."
    )
    if isinstance(address, str) and "://" in address:
        try:
            video = Video(address, STREAM_OPTIONS, max(patience, PATIENCE_SECONDS))
        except av.FFmpegError:
            yield closed
            return
        if video.has_an_end:  # a recording on a server, which waits for us
            yield from takewhile(lambda _: not stop.is_set(), every_frame(video, origin))
            return
        received, rate = _from_stream(video), video.rate
    else:
        camera = cv2.VideoCapture(address)
        if not camera.isOpened():
            yield closed
            return
        if size:  # or else it gives 640x480, whatever it can do
            camera.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            camera.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        received, rate = _from_camera(camera), camera.get(cv2.CAP_PROP_FPS)
    receiver = _Receiver(received, replace(origin, rate=rate if 0 < rate < math.inf else USUAL_RATE))
    with closing(receiver.newest(stop, patience)) as frames:
        yield from map(FreezeCheck(LIVE_SECONDS).check, frames)


def usual_size(card: ModelCard) -> tuple[int, int] | None:
    """The width and height of a model's training images."""
    return card.familiar.usual_size if card.familiar else None


def _from_stream(video: Video) -> Generator[Received, None, None]:
    """A stream's frames. A codec refines a frozen picture anew, so only key frames are compared."""
    keys, after_key, is_frozen = FreezeCheck(LIVE_SECONDS), False, False

    def checked(picture: DecodedFrame, is_frozen: bool, origin: Origin) -> Frame | ReadError:
        frame = video.frame(picture, origin)
        return frozen(frame, LIVE_SECONDS) if is_frozen and isinstance(frame, Frame) else frame

    with video:
        # A stream is joined between two key frames, which is no damage.
        for picture in dropwhile(lambda picture: picture.frame is None, video.pictures()):
            is_key = bool(picture.frame and picture.frame.key_frame)
            if picture.frame and is_key:
                # Where every frame is a key frame, the check of the pictures themselves is enough.
                grey = None if after_key else picture.frame.to_ndarray(format="gray")
                is_frozen = grey is not None and keys.is_frozen(grey, time.monotonic())
            after_key = is_key
            yield partial(checked, picture, is_frozen)


def _from_camera(camera: cv2.VideoCapture) -> Generator[Received, None, None]:
    def converted(bgr: np.ndarray, origin: Origin) -> Frame:
        return Frame(origin, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))

    try:
        while (bgr := camera.read()[1]) is not None:
            yield partial(converted, bgr)
    finally:
        camera.release()


class _Receiver:
    """Takes every frame as it comes and keeps the last, so that results never lag behind the line."""

    def __init__(self, received: Generator[Received, None, None], origin: Origin) -> None:
        self.received, self.origin = received, origin
        self.change = threading.Condition()
        self.waiting: tuple[int, Origin, Received] | None = None
        self.ended = False

    def newest(self, stop: threading.Event, patience: float) -> Generator[Frame | ReadError, None, None]:
        thread = threading.Thread(target=self._receive, daemon=True)
        thread.start()
        expected, deadline = 0, time.monotonic() + max(patience, PATIENCE_SECONDS)
        try:
            while not stop.is_set():
                with self.change:
                    self.change.wait_for(lambda: self.waiting or self.ended, timeout=0.1)
                    taken, self.waiting, ended = self.waiting, None, self.ended
                if taken:
                    number, origin, frame = taken
                    yield frame(replace(origin, frame=number, dropped=number - expected))
                    expected, deadline = number + 1, time.monotonic() + patience
                elif ended or time.monotonic() > deadline:
                    message = f"{self.origin.source}: stopped after {expected} frames. Check the connection."
                    yield ReadError(replace(self.origin, frame=expected, rate=None), message)
                    return
        finally:
            self.ended = True
            thread.join(timeout=1)  # a camera's driver may never return

    def _receive(self) -> None:
        started = time.monotonic()
        try:
            with closing(self.received) as received:
                for number, frame in enumerate(takewhile(lambda _: not self.ended, received)):
                    now = time.monotonic()
                    origin = replace(self.origin, time=round(now - started, 3), arrived=time.time(), seen=now)
                    with self.change:
                        self.waiting = number, origin, frame
                        self.change.notify()
        finally:
            with self.change:
                self.ended = True
                self.change.notify()
