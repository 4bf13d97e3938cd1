"""Detecting in many pictures, where one that cannot be read does not stop the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partsight.detections import Detections
from partsight.errors import ImageError
from partsight.runtime.detector import Detector
from partsight.sources.frame import Origin, Shot, Unread


@dataclass(frozen=True)
class Found:
    origin: Origin
    rgb: np.ndarray
    detections: Detections

    def to_json(self) -> dict[str, Any]:
        height, width = self.rgb.shape[:2]
        size = {"width": width, "height": height}
        return self.origin.to_json() | size | {"detections": self.detections.to_records()}


def detect_in(detector: Detector, shot: Shot | Unread, *, min_score: float | None = None) -> Found | Unread:
    if isinstance(shot, Unread):
        return shot
    try:
        return Found(shot.origin, shot.rgb, detector.detect(shot.rgb, min_score=min_score))
    except ImageError as error:
        return Unread(shot.origin, f"{shot.origin}: {error}")
