"""What a server does with an upload, and what it remembers. Nothing here knows of HTTP."""

import threading
from collections import Counter, deque
from typing import Any

import cv2
import numpy as np

from partsight.drawing.boxes import draw_detections
from partsight.errors import ImageError
from partsight.images import data_address, read_content
from partsight.inspection.inspector import VERDICTS, Inspection, Inspector
from partsight.inspection.overlay import draw_objects
from partsight.outputs.result_files import Write
from partsight.outputs.results import Found, detect_in
from partsight.runtime.detector import Detector
from partsight.sources.frame import Frame, Origin, ReadError

RECENT = 20
PICTURE_SIDE = 1920  # at most


class Station:
    def __init__(self, detector: Detector, inspector: Inspector | None, log: Write) -> None:
        self.detector, self.inspector, self.log = detector, inspector, log
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter(dict.fromkeys(VERDICTS, 0))
        self._recent: deque[dict[str, Any]] = deque(maxlen=RECENT)

    def detect(self, content: bytes, name: str, picture: bool) -> dict[str, Any]:
        result = detect_in(self.detector, self._read(content, name))
        if picture and isinstance(result, Found):
            return result.to_json() | {"picture": _address(draw_detections(result.rgb, result.detections))}
        return result.to_json()

    def inspect(self, content: bytes, name: str, picture: bool) -> dict[str, Any]:
        """The verdict is logged before it is returned. If logging fails, there is no verdict."""
        assert self.inspector
        frame = self._read(content, name)
        inspection = self.inspector.inspect_frame(frame)
        record = frame.origin.to_json() | inspection.to_json()
        drawn = _picture(frame, inspection) if picture else {}
        with self._lock:
            self.log(record)
            self._counts[inspection.verdict] += 1
            self._recent.appendleft(
                {key: record[key] for key in ("image", "verdict", "reasons", "inspected_at")}
            )
        return record | drawn

    def tally(self) -> dict[str, Any]:
        with self._lock:
            total = self._counts.total()
            share = 100 * self._counts["pass"] / total if total else None
            return {"counts": dict(self._counts), "yield": share, "recent": list(self._recent)}

    def _read(self, content: bytes, name: str) -> Frame | ReadError:
        origin = Origin(name, name)
        try:
            return Frame(origin, read_content(content, name, self.detector.card.preprocessing.bit_depth))
        except ImageError as error:
            return ReadError(origin, str(error))


def _picture(frame: Frame | ReadError, inspection: Inspection) -> dict[str, str]:
    return {"picture": _address(draw_objects(frame.rgb, inspection))} if isinstance(frame, Frame) else {}


def _address(rgb: np.ndarray) -> str:
    if (scale := PICTURE_SIDE / max(rgb.shape)) < 1:
        size = [max(1, round(side * scale)) for side in rgb.shape[1::-1]]
        rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    return data_address(rgb)
