"""Everything that is decided about a run before it starts. A checkpoint stores it."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, Field, InstanceOf

from partsight._utils.text import listed
from partsight.data.dataset import Dataset
from partsight.errors import TrainingError
from partsight.geometry.fit import Fit
from partsight.images.flips import Flip
from partsight.models import build_model
from partsight.models.network import Network
from partsight.runtime.card import Caps, ModelCard, Role, Suppression
from partsight.runtime.preprocessing import Preprocessing
from partsight.runtime.tiling import LEAST_TILE
from partsight.training.anomaly.frame_limits import UNTAUGHT_GAIN
from partsight.training.batches.image_store import ImageStore
from partsight.training.batches.orientation import Orientation, find_orientation
from partsight.training.options import Options
from partsight.training.recipe import Recipe

ACE_SLOPE = 5.0


@dataclass(frozen=True)
class PlanInputs:
    """What a plan is made from."""

    model: str
    train: Dataset
    options: Options
    earlier: ModelCard | None = None  # of the model that training starts from
    paired: bool = False  # whether each image has a reference

    def refuse(self, *options: str) -> None:
        if given := self.options.given(*options):
            raise TrainingError(
                f"{self.model} does not take {given}. Leave that out, or choose another --model."
            )

    def architecture(self, **new: Any) -> dict[str, Any]:
        return self.earlier.architecture if self.earlier else new

    def preprocessing(self, resizing: Preprocessing, *, ace: bool = False) -> Preprocessing:
        earlier = self.earlier.preprocessing if self.earlier else Preprocessing()
        slope = earlier.ace_slope or (ACE_SLOPE if ace or self.options.ace else None)
        # A dark batch from a 12-bit camera fits in 10 bits, but is still 12-bit.
        depth = max(self.train.bit_depth, earlier.bit_depth)
        return resizing.model_copy(update={"bit_depth": depth, "ace_slope": slope})

    @property
    def tile(self) -> int | None:
        tile = self.options.tile or (self.earlier.preprocessing.tile if self.earlier else None)
        if tile and tile < LEAST_TILE:
            raise TrainingError(f"--tile must be at least {LEAST_TILE} pixels, not {tile}.")
        return tile


class Plan(BaseModel, ABC, populate_by_name=True):
    SUPPRESSION: ClassVar[Suppression]
    CAPS: ClassVar[Caps] = Caps()
    OWN_SCHEDULE: ClassVar[bool] = True  # without --minutes or --steps, it runs for `paper_steps`
    BRIGHTENS: ClassVar[bool] = False  # at run time, a frame with less light than training had
    BACKGROUND_BY_CLASS: ClassVar[bool] = False  # a region can be background for some classes alone
    QUANTISED: ClassVar[bool] = False
    PAIRS: ClassVar[bool] = False  # its network can read a reference too

    preprocessing: Preprocessing
    architecture: dict[str, Any]
    batch: int
    augment: bool
    paper_steps: int | None = None  # the length of a run for which neither minutes nor steps are given
    held_by_good: list[str] = []  # the classes that the good pieces hold, without labels
    # Where each image's reference lies, and which images repeat another. A resumed run finds both again.
    fits: dict[Path, InstanceOf[Fit]] = Field(default={}, exclude=True, repr=False)
    copies: frozenset[Path] = Field(default=frozenset(), exclude=True, repr=False)
    roles: dict[str, Role] = Field(default={}, exclude=True, repr=False)  # likewise

    @property
    def least_gain(self) -> float:
        """The dimmest light, against the training images', in which the model is trusted."""
        return UNTAUGHT_GAIN

    def stored(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True)

    @classmethod
    @abstractmethod
    def make(cls, inputs: PlanInputs) -> Self: ...

    @abstractmethod
    def in_words(self, train: Dataset) -> list[str]: ...

    @abstractmethod
    def recipe(self, train: Dataset, seed: int) -> Recipe: ...

    def first_network(self, model: str, train: Dataset, weights: Path) -> Network:
        return build_model(model, len(train.classes), pretrained=weights, **self.architecture)

    def teaching(self, train: Dataset) -> Dataset:
        """The images that have something to teach. A softmax has one background for all classes."""
        if not self.held_by_good or (
            self.BACKGROUND_BY_CLASS and len(self.held_by_good) < len(train.classes)
        ):
            return train
        return train.with_samples(sample for sample in train.samples if sample.labelled)

    def orientation(
        self, frames: ImageStore, usual: tuple[Flip, ...], loose: Collection[int] = ()
    ) -> tuple[Orientation, tuple[str, ...]]:
        """The flips and turns to augment with, and a remark if some had to go."""
        if not self.augment:
            return Orientation((Flip(),), {}), ()
        found = find_orientation(frames, usual, loose, self.copies)
        if found.flips == usual:
            return found, ()
        if not found.facings:
            return found, ("Some classes differ only in direction, so no flip or turn swaps them.",)
        names = listed([frames.classes[label] for label in found.facings])
        return found, (f"The objects of {names} face one way, so no flip or turn of a picture changes that.",)
