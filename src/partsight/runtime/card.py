"""`model.json`: everything about a model but its numbers."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from partsight.geometry.difference import DifferenceLimits
from partsight.geometry.fit import Fit
from partsight.geometry.pairing import paired
from partsight.runtime.anomaly_map import ANOMALY
from partsight.runtime.exposure import Light, lift_shadows
from partsight.runtime.preprocessing import Preprocessing

FORMAT_VERSION = 3


class Strict(BaseModel):
    # A misspelt key in a hand-edited card must not pass for a setting.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Suppression(Strict):
    iou: float = Field(gt=0, lt=1)
    second_opinions: bool = False  # cross-class NMS: an object is reported under one class
    voting: bool = False  # a box moves to the weighted mean of the duplicates that it suppressed


class Caps(Strict):
    """What a paper's evaluation leaves out. `detect` leaves out nothing."""

    min_score: float = Field(default=0, ge=0, le=1)
    per_class: int | None = Field(default=None, gt=0)  # before suppression
    per_image: int | None = Field(default=None, gt=0)


class Familiar(Strict):
    """The least and most that `inspect` accepts of a frame."""

    widths: tuple[int, int]
    heights: tuple[int, int]
    limits: dict[str, tuple[float, float]]  # of the measures in `frame_check`


class Anomalies(Strict):
    """What a model knows of how its pieces look."""

    size: tuple[PositiveInt, PositiveInt]  # the width and height at which the backbones read a frame
    backbones: tuple[Literal["cnn", "vit"], ...] = Field(min_length=1)  # in the order of the graph's inputs
    levelled: bool = False  # whether its exposure is then levelled
    comparisons: tuple[str, ...] = ()  # that make the heat map
    pieces: int = 0  # that set the limit
    expected_rejects: float = Field(default=0, ge=0, le=100)  # percent of new good pieces


class Designs(Strict):
    """What a model that was trained with references knows of them."""

    limits: DifferenceLimits = DifferenceLimits()
    measured: tuple[str, ...] = ()  # the SHA-256 of each reference whose good pieces set the limits
    remembered: tuple[str, ...] = ()  # and of each whose pieces the patch memory learnt in its pose

    def limits_for(self, sha256: str) -> DifferenceLimits:
        """How little good pieces differ is known only of the designs that they showed."""
        return self.limits if sha256 in self.measured else self.limits.or_looser(DifferenceLimits())


class ModelCard(Strict):
    format_version: int = FORMAT_VERSION
    model: str
    architecture: dict[str, Any]  # the arguments that rebuild the network, for `train --from`
    classes: tuple[str, ...] = Field(min_length=1)
    preprocessing: Preprocessing
    suppression: Suppression
    evaluation_caps: Caps = Caps()
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]]
    int8: bool = False  # whether a CPU runs the quantised graph
    longest_object: float = Field(default=320, gt=0)  # in pixels of the frame; it sets the overlap of tiles
    light: Light | None = None  # a frame with less is brightened; version 1 has no such field
    familiar: Familiar | None = None
    anomalies: Anomalies | None = None  # from version 3
    references: Designs | None = None  # likewise
    validation: dict[str, Any] = {}
    training: dict[str, Any] = {}
    sha256: dict[str, str] = {}  # of the other files

    @model_validator(mode="after")
    def _one_threshold_for_each_class(self) -> Self:
        if sorted(self.thresholds.keys() - ({ANOMALY} - {*self.classes})) != sorted(self.classes):
            raise ValueError(f"thresholds are for {list(self.thresholds)}, not for {list(self.classes)}")
        return self

    @property
    def has_classes(self) -> bool:
        """False for a model that was trained on good pieces alone, and finds only anomalies."""
        return self.model != ANOMALY

    @property
    def is_paired(self) -> bool:
        """Whether the network reads the reference too, as three more channels."""
        return bool(self.references and self.architecture.get("paired"))

    def frame(self, rgb: np.ndarray, fit: Fit | None = None) -> np.ndarray:
        """What the network reads of a photograph at run time. A paired one needs the photograph's `fit`."""
        return self.completed(self.preprocessing.apply(rgb), fit)

    def completed(self, resized: np.ndarray, fit: Fit | None) -> np.ndarray:
        if self.is_paired:
            assert fit
            return paired(resized, fit)
        return lift_shadows(resized, self.light) if self.light else resized
