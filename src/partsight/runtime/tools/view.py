"""What every tool is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from partsight.detections import Detections
from partsight.geometry.fit import Fit
from partsight.geometry.homography import Size, size_of
from partsight.geometry.pairing import with_reference
from partsight.geometry.piece_finder import Piece
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.anomaly_memory import blanked
from partsight.runtime.card import ModelCard


class Design(NamedTuple):
    """The stored reference whose good pieces speak for a given one."""

    fit: Fit
    shared: np.ndarray  # a coarse map over it: 0 where the given reference is no good piece of that design


@dataclass(frozen=True, eq=False)
class View:
    """One photograph under one alignment. Tools share what is made of it."""

    rgb: np.ndarray
    card: ModelCard
    fit: Fit | None = None
    design: Design | None = None
    min_score: float | None = None
    blanks: Sequence[np.ndarray] = ()  # outlines of what both training and the rules ignore

    @property
    def size(self) -> Size:
        return size_of(self.rgb)

    @cached_property
    def frame(self) -> np.ndarray:
        """The photograph at the model's scale, before any light correction."""
        return self.card.preprocessing.without_ace().apply(self.rgb)

    @property
    def for_memory(self) -> np.ndarray:
        return self.rgb if self.card.anomalies and self.card.anomalies.from_photograph else self.frame

    @property
    def blanked(self) -> "View":
        return replace(self, rgb=blanked(self.rgb, self.blanks), blanks=()) if self.blanks else self

    @cached_property
    def control(self) -> np.ndarray:
        """The frame with the reference in the piece's place. Its flaws are not the piece's."""
        assert self.fit
        return with_reference(self.frame, self.fit)

    @cached_property
    def quarters(self) -> int | None:
        """The quarter turns that make it a frame like the training images. None if it has another size."""
        if self.fit is None:
            return 0
        limits, upright = self.card.frame_limits, round(self.fit.pose.degrees / 90) % 4
        fitting = (n for n in (upright, 0) if limits and limits.allow_size(*self.fit.turned(n).photo_size))
        return next(fitting, None)

    @property
    def as_trained(self) -> "View | None":
        """The view after those turns."""
        return self._turned if self.quarters else None if self.quarters is None else self

    @cached_property
    def _turned(self) -> "View":
        assert self.fit
        turns = self.quarters or 0
        return replace(self, rgb=np.ascontiguousarray(np.rot90(self.rgb, turns)), fit=self.fit.turned(turns))


@dataclass(frozen=True)
class Findings:
    objects: Detections | None = None
    anomalies: AnomalyMap | None = None
    out_of_distribution: str | None = None  # why the frame as a whole is unlike the training images
    moved: bool = False  # whether the piece had to be cut out and put in its reference's place
    note: str | None = None  # what limits these findings
    piece: Piece | None = None  # as it was found without a reference
    is_empty: bool = False  # whether it was sought, and not found


class Tool(Protocol):
    """It raises if it cannot run, and the piece is then uninspected."""

    def __call__(self, view: View) -> Findings: ...
