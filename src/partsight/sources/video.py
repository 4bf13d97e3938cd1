"""Frames of video files, cameras and streams, through OpenCV."""

import math
import struct
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import cv2
import numpy as np

from partsight.sources.frame import Frame, Origin, ReadError

PATIENCE_MS = 10_000  # for a stream to open, and for each frame
USUAL_RATE = 25.0  # where a source states none
BOXED = (".m4v", ".mov", ".mp4")


def read_video(path: Path, origin: Origin) -> Iterator[Frame | ReadError]:
    # An absolute path, so that FFmpeg never takes a file's name for a protocol.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        yield from _every_frame(capture, origin, path)
    finally:
        capture.release()


def read_live(address: str | int, origin: Origin, stop: threading.Event) -> Iterator[Frame | ReadError]:
    """The newest frame each time that one is asked for, until `stop` is set or the source dies."""
    if isinstance(address, str) and "://" in address:
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, PATIENCE_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, PATIENCE_MS]
        capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, limits)
    else:
        capture = cv2.VideoCapture(address)
    if not capture.isOpened():
        yield ReadError(
            origin, f"{origin.source}: cannot be opened. Check the address, the login and the cable."
        )
    elif capture.get(cv2.CAP_PROP_FRAME_COUNT) > 1:  # a recording on a server, which waits for us
        try:
            yield from takewhile(lambda _: not stop.is_set(), _every_frame(capture, origin, None))
        finally:
            capture.release()
    else:
        yield from _Receiver(capture, replace(origin, rate=_rate(capture))).newest(stop)


def _every_frame(capture: cv2.VideoCapture, origin: Origin, path: Path | None) -> Iterator[Frame | ReadError]:
    rate, frames, seconds = _rate(capture), 0, 0.0
    stated = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    while (bgr := capture.read()[1]) is not None:
        seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        yield Frame(replace(origin, frame=frames, time=round(seconds, 3), rate=rate), _rgb(bgr))
        frames += 1
    if not frames:
        yield ReadError(
            origin, f"{origin.source}: is missing, damaged or not a video. Copy or save it again."
        )
    elif frames < stated and _ended_early(capture, path, (stated - 1.5) / rate - seconds):
        yield ReadError(
            replace(origin, frame=frames),
            f"{origin.source}: is cut short or damaged after {frames} of {stated:.0f} frames. Copy it again.",
        )


def _ended_early(capture: cv2.VideoCapture, path: Path | None, seconds_missing: float) -> bool:
    """Whether a video that gave fewer frames than it states has lost some."""
    if any(capture.grab() for _ in range(100)):  # it goes on after the damage
        return True
    suffix = path.suffix.lower() if path else ""
    if path and suffix in BOXED:  # a trimmed one counts frames that it does not show
        return not _boxes_fit(path)
    # Only AVI counts its frames. For the others OpenCV guesses from the longest track, which may be sound.
    return seconds_missing > (0 if suffix == ".avi" else 1)


def _boxes_fit(path: Path) -> bool:
    """Whether the parts that an MP4 file announces end within it."""
    place, size = 0, path.stat().st_size
    with path.open("rb") as file:
        while place < size:
            file.seek(place)
            short, _, long = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
            place += max(8, long if short == 1 else short or size - place)
    return place == size


class _Receiver:
    """Takes every frame as it comes and keeps the last, so that results never lag behind the line."""

    def __init__(self, capture: cv2.VideoCapture, origin: Origin) -> None:
        self.capture, self.origin = capture, origin
        self.change = threading.Condition()
        self.waiting: tuple[int, float, np.ndarray] | None = None
        self.ended = False

    def newest(self, stop: threading.Event) -> Iterator[Frame | ReadError]:
        thread = threading.Thread(target=self._receive, daemon=True)
        thread.start()
        expected, heard = 0, time.monotonic()
        try:
            while not stop.is_set():
                with self.change:
                    self.change.wait_for(lambda: self.waiting or self.ended, timeout=0.1)
                    taken, self.waiting, ended = self.waiting, None, self.ended
                if taken:
                    number, seconds, bgr = taken
                    place = replace(self.origin, frame=number, time=seconds, dropped=number - expected)
                    yield Frame(place, _rgb(bgr))
                    expected, heard = number + 1, time.monotonic()
                elif ended or time.monotonic() - heard > PATIENCE_MS / 1000:
                    message = f"{self.origin.source}: stopped after {expected} frames. Check the connection."
                    yield ReadError(replace(self.origin, frame=expected), message)
                    return
        finally:
            self.ended = True
            thread.join(timeout=1)  # a camera's driver may never return

    def _receive(self) -> None:
        started, number = time.monotonic(), 0
        try:
            while not self.ended and (bgr := self.capture.read()[1]) is not None:
                with self.change:
                    self.waiting = number, round(time.monotonic() - started, 3), bgr
                    self.change.notify()
                number += 1
        finally:
            self.capture.release()
            with self.change:
                self.ended = True
                self.change.notify()


def _rate(capture: cv2.VideoCapture) -> float:
    rate = capture.get(cv2.CAP_PROP_FPS)
    return rate if math.isfinite(rate) and rate > 0 else USUAL_RATE


def _rgb(bgr: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
