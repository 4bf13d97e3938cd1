"""Detecting in many pictures, where one that cannot be read does not stop the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partsight.detections import Detections
from partsight.errors import ImageError
from partsight.runtime.detector import Detector
from partsight.sources.frame import Frame, Origin, ReadError


@dataclass(frozen=True)
class Found:
    origin: Origin
    rgb: np.ndarray
    detections: Detections

    def to_json(self) -> dict[str, Any]:
        height, width = self.rgb.shape[:2]
        size = {"width": width, "height": height}
        return self.origin.to_json() | size | {"detections": self.detections.to_records()}


def detect_in(
    detector: Detector, frame: Frame | ReadError, *, min_score: float | None = None
) -> Found | ReadError:
    if isinstance(frame, ReadError):
        return frame
    try:
        return Found(frame.origin, frame.rgb, detector.detect(frame.rgb, min_score=min_score))
    except ImageError as error:
        return ReadError(frame.origin, f"{frame.origin}: {error}")
