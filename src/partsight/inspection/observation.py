"""What the tools found in one photograph, before any rule or threshold is applied."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from partsight.detections import Detections
from partsight.geometry.fit import Fit
from partsight.inspection.record import Cause


class Unknown(NamedTuple):
    """Why a frame, or one check of it, allows no answer."""

    reason: str
    cause: Cause


@dataclass(frozen=True)
class Placement:
    """A located piece against what is asked of it."""

    in_view: float  # the share of it that the frame shows
    least_in_view: float
    stretches: np.ndarray  # of its sides and diagonals, against the reference's
    stretch_limits: tuple[float, float] | None


@dataclass(frozen=True)
class Observation:
    detections: Detections  # anomalies too, and boxes under their thresholds
    size: tuple[int, int] | None = None  # width and height
    unusable: Unknown | None = None  # the frame shows nothing that can be judged
    unknowns: tuple[Unknown, ...] = ()  # what a tool could not settle
    heat: np.ndarray | None = None  # of the anomaly map, for drawing
    gross: np.ndarray | None = None  # a mask: the anomalies that no labelled object could raise
    cell: float = 0  # the longer side of a cell of the map, in pixels: how coarse an anomaly's box is
    ignored: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # boxes around areas cut out of it
    fit: Fit | None = None  # where the reference lies
    placement: Placement | None = None
    turn: tuple[float, float] | None = None  # degrees from its usual way round, and the most allowed
    beside: float = 0  # the largest thing beside a found piece, as a share of its area
    notes: tuple[str, ...] = ()
    alternatives: tuple["Observation", ...] = ()  # in other poses, of a symmetric piece or twin references

    @property
    def out_of_distribution(self) -> list[str]:
        """Why the frame as a whole is unlike the training images."""
        return [reason for reason, cause in self.unknowns if cause == Cause.STRANGE_FRAME]

    def without_heat(self) -> Self:
        """Small enough to keep for thousands of pieces, and judged the same."""
        return replace(self, heat=None, alternatives=tuple(each.without_heat() for each in self.alternatives))
