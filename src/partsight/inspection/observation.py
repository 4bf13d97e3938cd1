"""What the models saw in one photograph, before any rule or threshold is applied."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from partsight.detections import Detections
from partsight.geometry.fit import Fit
from partsight.inspection.record import Cause


class Doubt(NamedTuple):
    """Why a verdict cannot be trusted."""

    reason: str
    cause: Cause


@dataclass(frozen=True)
class Observation:
    detections: Detections  # anomalies too, and boxes under their thresholds
    size: tuple[int, int] | None = None  # width and height
    doubt: Doubt | None = None  # the frame shows nothing that can be judged
    strange: str | None = None  # why a sound picture is unlike a good one as a whole
    heat: np.ndarray | None = None  # of the anomaly map, for drawing
    cell: float = 0  # the longer side of a cell of that map, in pixels: how coarse an anomaly's box is
    fit: Fit | None = None  # where the reference lies
    rivals: tuple["Observation", ...] = ()  # under the other fits, of a symmetric piece or twin references

    def without_heat(self) -> Self:
        """Small enough to keep for thousands of pieces, and judged the same."""
        return replace(self, heat=None, rivals=tuple(rival.without_heat() for rival in self.rivals))
