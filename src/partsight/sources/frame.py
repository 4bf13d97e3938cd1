"""What a source gives for each picture: its pixels, or the reason why there are none."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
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
    arrived: float | None = None  # as `time.time`: when a watched file was last written, or a live frame came
    seen: float | None = None  # as `time.monotonic`: when either first showed, by this machine's clock

    def __str__(self) -> str:
        return self.source if self.frame is None else f"{self.source}, frame {self.frame}"

    @property
    def written_at(self) -> str | None:
        """When a watched file was written, which tells one picture from the next under the same name."""
        if self.arrived is None or self.frame is not None:
            return None
        return datetime.fromtimestamp(self.arrived, UTC).isoformat(timespec="microseconds")

    def to_json(self) -> dict[str, Any]:
        fields = {
            "image": self.source,
            "written_at": self.written_at,
            "frame": self.frame,
            "time": self.time,
            "dropped": self.dropped,
        }
        return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Frame:
    origin: Origin
    rgb: np.ndarray
    content: bytes | None = field(default=None, repr=False)  # of a watched file, as it was decoded


@dataclass(frozen=True)
class ReadError:
    """A frame that was not read. It has no detections, so nothing can take it for a good piece."""

    origin: Origin
    error: str
    content: bytes | None = field(default=None, repr=False)
    frozen: bool = False  # it could be read, but is the picture before it once more
