"""A station's source, as the handshake and the line see it."""

import threading
from collections.abc import Generator

from partsight.errors import PartsightError
from partsight.sources.frame import Frame, ReadError

Frames = Generator[Frame | ReadError | None, None, None]


class CameraLost(PartsightError):
    """It is unplugged, silent or cannot be opened."""


class Camera:
    is_free_running = False  # it films, and a frame that nobody asked for is not a piece
    is_fired_by_the_line = False  # a frame may follow even a trigger that was refused
    delay = 0.0  # seconds that a frame may be old when it arrives
    clock_step = 0.0  # seconds by which a file's time of writing may lag; 0 if frames have no such time
    is_connected = False

    def frames(self, stop: threading.Event) -> Frames:
        """One connection's frames, after a None that says it stands. Raises `CameraLost`."""
        raise NotImplementedError

    def fire(self) -> None:
        """A trigger has come."""

    def abandon(self) -> None:
        """Its frame has not."""
