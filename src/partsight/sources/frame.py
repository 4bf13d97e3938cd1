"""What a source gives for each picture: its pixels, or the reason why there are none."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Origin:
    source: str  # the path, camera number or address, without any password
    name: str  # relative, and unique among the sources of one command
    frame: int | None = None  # in a video or stream, from 0
    time: float | None = None  # seconds from its start
    rate: float | None = None  # its frames per second
    dropped: int | None = None  # by a live source, since the frame before this one

    def __str__(self) -> str:
        return self.source if self.frame is None else f"{self.source}, frame {self.frame}"

    def to_json(self) -> dict[str, Any]:
        fields = {"image": self.source, "frame": self.frame, "time": self.time, "dropped": self.dropped}
        return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Frame:
    origin: Origin
    rgb: np.ndarray


@dataclass(frozen=True)
class ReadError:
    """Has no detections at all, so that nothing can take it for a piece without defects."""

    origin: Origin
    error: str

    def to_json(self) -> dict[str, Any]:
        return self.origin.to_json() | {"error": self.error}
