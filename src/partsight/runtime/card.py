"""`model.json`: everything about a model but its numbers."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from partsight.geometry.difference import DifferenceLimits
from partsight.geometry.fit import Fit
from partsight.geometry.pairing import paired
from partsight.runtime.anomaly_map import ANOMALY
from partsight.runtime.exposure import Light, lift_shadows
from partsight.runtime.preprocessing import Preprocessing

FORMAT_VERSION = 4

# Good pieces hold a part, and never a defect. Training cannot always tell which a class is.
Role = Literal["part", "defect", "unknown"]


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


class FrameLimits(Strict):
    """The least and most that `inspect` accepts of a frame."""

    widths: tuple[int, int]
    heights: tuple[int, int]
    limits: dict[str, tuple[float, float]]  # of the measures in `frame_check`

    @property
    def usual_size(self) -> tuple[int, int]:
        """Of the training images. The limits lie by one factor below and above it."""
        width, height = (math.sqrt(least * most) for least, most in (self.widths, self.heights))
        return 2 * round(width / 2), 2 * round(height / 2)

    def allow_size(self, width: int, height: int) -> bool:
        return self.widths[0] <= width <= self.widths[1] and self.heights[0] <= height <= self.heights[1]


class PieceLimits(Strict):
    """How a piece that is found on its belt may lie."""

    cut_out: bool = True  # whether the memory judges it alone, and not the whole frame
    degrees: float = 0  # its usual turn
    turn: float | None = Field(default=None, gt=0)  # either way from that, if good pieces lie one way round
    beyond: float = Field(ge=0)  # out of the frame, as a share of its length
    stray: float = Field(gt=0)  # the largest thing beside it, as a share of its area


class IgnoredArea(Strict):
    corners: tuple[tuple[float, float], ...]  # in pixels of the reference, or else of the photograph
    reference: tuple[str, ...] | None = None  # the designs that it is for; without it, all


class MemorySettings(Strict):
    """How the anomaly memory reads a frame, and what training expects of it."""

    size: tuple[PositiveInt, PositiveInt]  # the width and height at which the backbones read a frame
    backbones: tuple[Literal["cnn", "vit"], ...] = Field(min_length=1)  # in the order of the graph's inputs
    levelled: bool = False  # whether its exposure is then levelled
    from_photograph: bool = False  # whether it reads that, and not the frame at the model's scale
    piece: PieceLimits | None = None  # if it finds the piece on its belt
    gross: float = Field(default=3, gt=0)  # the heat that no labelled object raises
    comparisons: tuple[str, ...] = ()  # that make the heat map
    pieces: int = 0  # that set the limit
    expected_rejects: float = Field(default=0, ge=0, le=100)  # percent of new good pieces
    rejects_by_faults: float = Field(default=0, ge=0, le=100)  # of those, by the head for faulty pieces

    def with_faults(self, rejects: float) -> Self:
        """With a head for faulty pieces, which adds this percentage."""
        fields = {
            "comparisons": tuple(dict.fromkeys([*self.comparisons, "faults"])),
            "expected_rejects": round(min(self.expected_rejects - self.rejects_by_faults + rejects, 100), 1),
            "rejects_by_faults": round(rejects, 1),
        }
        return self.model_copy(update=fields)


class Designs(Strict):
    """What a model that was trained with references knows of them."""

    limits: DifferenceLimits = DifferenceLimits()
    measured: tuple[str, ...] = ()  # the SHA-256 of each reference whose good pieces set the limits
    remembered: tuple[str, ...] = ()  # and of each whose pieces the patch memory learnt in its pose
    stretch: tuple[float, float] | None = None  # the least and most size of a piece, over the reference's


class ModelCard(Strict):
    format_version: int = FORMAT_VERSION
    model: str
    architecture: dict[str, Any]  # the arguments that rebuild the network, for `train --from`
    classes: tuple[str, ...] = Field(min_length=1)
    preprocessing: Preprocessing
    suppression: Suppression
    evaluation_caps: Caps = Caps()
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]]
    roles: tuple[Role, ...]  # of the classes, in their order
    forbids_defects: bool = True  # whether a defect that no rule covers fails a piece
    int8: bool = False  # whether a CPU runs the quantised graph
    longest_object: float = Field(default=320, gt=0)  # in pixels of the frame; it sets the overlap of tiles
    light: Light | None = None  # a frame with less is brightened; version 1 has no such field
    familiar: FrameLimits | None = None
    anomalies: MemorySettings | None = None  # from version 3
    references: Designs | None = None  # likewise
    ignored: tuple[IgnoredArea, ...] = ()  # in training
    validation: dict[str, Any] = {}
    training: dict[str, Any] = {}
    sha256: dict[str, str] = {}  # of the other files

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Before version 4, roles were only noted in the record of training, and forbade nothing."""
        if fields.get("format_version", FORMAT_VERSION) >= 4 or "roles" in fields:
            return fields
        classes, training = fields.get("classes", ()), fields.get("training", {})
        parts = training.get("held_by_good", ())
        unsure = training.get("held_classes", () if training.get("good_parts") else classes)
        roles = ["part" if name in parts else "unknown" if name in unsure else "defect" for name in classes]
        return fields | {"roles": roles, "forbids_defects": fields.get("model") == ANOMALY}

    @model_validator(mode="after")
    def _one_threshold_and_role_for_each_class(self) -> Self:
        if sorted(self.thresholds.keys() - ({ANOMALY} - {*self.classes})) != sorted(self.classes):
            raise ValueError(f"thresholds are for {list(self.thresholds)}, not for {list(self.classes)}")
        if len(self.roles) != len(self.classes):
            raise ValueError(f"there are {len(self.roles)} roles for the classes {list(self.classes)}")
        return self

    def with_role(self, *roles: Role) -> list[str]:
        return [name for name, role in zip(self.classes, self.roles, strict=True) if role in roles]

    @property
    def knows_roles(self) -> bool:
        """Whether it can judge a piece without rules."""
        return self.forbids_defects and "unknown" not in self.roles

    @property
    def frame_limits(self) -> FrameLimits | None:
        """Those for a whole photograph. A model that learnt located pieces has none."""
        return None if self.references and self.references.remembered else self.familiar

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
