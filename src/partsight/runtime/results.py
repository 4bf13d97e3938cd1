"""Detecting in many files, where one that cannot be read does not stop the rest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from partsight.detections import Detections
from partsight.errors import ImageError
from partsight.runtime.detector import Detector
from partsight.runtime.sources import ImageFile


@dataclass(frozen=True)
class Found:
    file: ImageFile
    rgb: np.ndarray
    detections: Detections

    def to_json(self) -> dict[str, Any]:
        height, width = self.rgb.shape[:2]
        return {
            "image": self.file.path.as_posix(),
            "width": width,
            "height": height,
            "detections": self.detections.to_records(),
        }


@dataclass(frozen=True)
class Unread:
    """Has no detections at all, so that nothing can take it for a piece without defects."""

    file: ImageFile
    error: str

    def to_json(self) -> dict[str, Any]:
        return {"image": self.file.path.as_posix(), "error": self.error}


def detect_files(
    detector: Detector, files: Iterable[ImageFile], *, min_score: float | None = None
) -> Iterator[Found | Unread]:
    for file in files:
        try:
            rgb = detector.read(file.path)
            result: Found | Unread = Found(file, rgb, detector.detect(rgb, min_score=min_score))
        except ImageError as error:
            message = str(error)
            result = Unread(file, message if file.path.name in message else f"{file.path}: {message}")
        yield result
