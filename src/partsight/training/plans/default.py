"""The default detector's training: scale, crop size, zoom and levels all follow from the labels' sizes."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pydantic import Field
from torch import Tensor

from partsight._utils.text import counted, listed
from partsight.data.dataset import Dataset, varied_first
from partsight.images.flips import ALL_FLIPS, Flip
from partsight.models import SHIPPED, build_model
from partsight.models.network import Network
from partsight.runtime.card import Suppression
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches.crops import FREE_ZOOM, MARGIN, NEAR_OBJECTS, CropSampler
from partsight.training.batches.examples import collate
from partsight.training.batches.hard_negatives import HardNegativeMining
from partsight.training.batches.image_store import ImageStore
from partsight.training.batches.photometric import HARSH_GAINS, HARSH_SHARE
from partsight.training.options import FOR_FASTER_RCNN
from partsight.training.plans.crop_plan import SQUARE, plan_crops
from partsight.training.plans.input_scale import Objects, choose_scale
from partsight.training.plans.muon import Muon
from partsight.training.plans.optimisers import adamw, flat_then_linear, warm_up
from partsight.training.plans.plan import Plan, PlanInputs
from partsight.training.recipe import Objective, Recipe, StepContext

BACKBONE_RATE, NEW_RATE = 7e-4, 2.5e-3
PRUNING_PIXELS, PRUNING_IMAGES = 1_000_000, 16  # of crops, and the images that they come from
LARGE_CLASS = 112  # px; a class whose objects are typically larger needs stride 32


class DefaultPlan(Plan):
    SUPPRESSION = Suppression(iou=0.55, second_opinions=True, voting=True)
    OWN_SCHEDULE = False
    BRIGHTENS = True
    BACKGROUND_BY_CLASS = True
    QUANTISED = True
    PAIRS = True
    SCALE: ClassVar[float] = 1  # a share of the scale that the objects call for

    object_size: float  # the median, in frame pixels
    crop: int  # a side that holds most objects; a step has the pixels of `batch` such crops
    square: int | None = None  # the side that those pixels are dealt out in; older plans have none
    mosaics: float = 0.0  # the share of the squares that are packed with objects
    margin: int = MARGIN  # px around each of those
    zoom: float  # the logarithm of the most that a crop is enlarged or shrunk by
    near_objects: float = NEAR_OBJECTS  # the share of plain crops that are placed on an object
    harsh_light: float = 0.0  # the share of crops whose light is changed a lot
    # The crops in a step that repeat a false alarm, and their side. Stored files have the older key.
    hard_negatives: int = Field(default=0, validation_alias="reviewed", serialization_alias="reviewed")
    negative_side: int | None = None

    @property
    def least_gain(self) -> float:
        return HARSH_GAINS[0] if self.augment and self.harsh_light else super().least_gain

    @classmethod
    def make(cls, inputs: PlanInputs) -> Self:
        inputs.refuse("upsample", *FOR_FASTER_RCNN, "tile")
        options, resizing = inputs.options, _resizing(inputs, cls.SCALE)
        objects = Objects(inputs.train, resizing)
        strides = [8, 16, 32] if objects.class_medians.max() > LARGE_CLASS else [8, 16]
        network = SHIPPED
        if options.backbone:
            network = network | {"backbone": options.backbone, "pruned": False}
        if inputs.paired:
            network = network | {"paired": True}
        return cls(
            preprocessing=inputs.preprocessing(resizing),
            architecture=inputs.architecture(**network, strides=strides),
            augment=options.augment,
            object_size=round(objects.median, 1),
            harsh_light=HARSH_SHARE,
            **plan_crops(objects, inputs)._asdict(),
        )

    @property
    def squares(self) -> tuple[int, int]:
        """How many a step has, and their side."""
        side = self.square or max(self.crop, SQUARE)
        return max(1, round(self.batch * (self.crop / side) ** 2)), side

    def in_words(self, train: Dataset) -> list[str]:
        side, scale = self.preprocessing.short_side, self.preprocessing.scale
        resized = f"resized to a short side of {side} px" if side else f"scaled by {scale:g}"
        *finer, coarsest = map(str, self.architecture["strides"])
        zoom = f"zoomed by up to {math.expm1(self.zoom):.0%}" if self.zoom else "at that scale"
        if 0 < self.zoom < 0.1:
            zoom += " as sizes hardly vary"
        count, side = self.squares
        crops = f"{counted(count, 'crop')} of {side} px, {zoom}"
        packed = f" {self.mosaics:.0%} of them are mosaics, packed with objects." if self.mosaics else ""
        again = (
            f" Up to {self.hard_negatives} hard negatives are laid over them." if self.hard_negatives else ""
        )
        return [
            f"Images are {resized}, which makes the typical object {self.object_size:.0f} px across.",
            f"The network looks for objects on grids of {', '.join(finer)} and {coarsest} px.",
            f"Each step learns from {crops}.{packed}{again}",
        ]

    def first_network(self, model: str, train: Dataset, weights: Path) -> Network:
        crops = self._typical_crops(train) if self.architecture.get("pruned") else []
        return build_model(model, len(train.classes), pretrained=weights, crops=crops, **self.architecture)

    def _typical_crops(self, train: Dataset) -> list[Tensor]:
        with_objects = [sample for sample in varied_first(train).samples if not sample.crowd.all()]
        some = train.with_samples(with_objects[:PRUNING_IMAGES])
        sampler = self._sampler(ImageStore(some, self.preprocessing, fits=self.fits), ALL_FLIPS)
        rng = np.random.default_rng(0)
        count, side = self.squares
        batches = math.ceil(PRUNING_PIXELS / (count * side**2))
        return [collate(list(sampler.crops(count, StepContext(0, 0, rng, 0)))).images for _ in range(batches)]

    def _sampler(
        self,
        frames: ImageStore,
        flips: Sequence[Flip],
        reversals: Mapping[int, Sequence[Flip]] | None = None,
        parts: Collection[int] = (),
    ) -> CropSampler:
        return CropSampler(
            frames,
            side=self.squares[1],
            mosaics=self.mosaics,
            margin=self.margin,
            zoom=self.zoom,
            near_objects=self.near_objects,
            flips=flips,
            reversals=reversals or {},
            harsh_light=self.harsh_light if self.augment else None,
            parts=parts if self.augment and self.fits else None,
        )

    def recipe(self, train: Dataset, seed: int) -> Recipe:
        frames = ImageStore(train, self.preprocessing, self.held_by_good, self.fits)
        # A defect must be found however it lies.
        parts = {name for name, role in self.roles.items() if role != "defect"}
        loose = [label for label, name in enumerate(train.classes) if name not in parts]
        (flips, facings), remarks = self.orientation(
            frames, ALL_FLIPS, loose if self.zoom > FREE_ZOOM else ()
        )
        reversals = {
            label: facing.changed_by
            for label, facing in facings.items()
            if facing.distinct and train.classes[label] in parts
        }
        if reversals:
            names = listed([train.classes[label] for label in reversals])
            remarks += (f"A turned {names} is taught as background, so that a reversed part does not count.",)
        sampler = self._sampler(frames, flips, reversals, {train.classes.index(name) for name in parts})
        side = self.negative_side or self.crop
        return Recipe(
            passes=lambda context: [collate(list(sampler.crops(self.squares[0], context)))],
            optimiser=partial(adamw, backbone_rate=BACKBONE_RATE, new_rate=NEW_RATE, kind=Muon),
            rate=lambda context: warm_up(context.step) * flat_then_linear(context.progress),
            objective=partial(HardNegativeMining, side=side, count=self.hard_negatives, flips=flips)
            if self.hard_negatives
            else Objective,
            max_gradient_norm=10,
            averaging=True,
            remarks=remarks,
        )


class FastPlan(DefaultPlan):
    """The same network and recipe, on frames of half the pixels."""

    SCALE: ClassVar[float] = 0.7


def _resizing(inputs: PlanInputs, share: float) -> Preprocessing:
    if inputs.options.size:
        return Preprocessing(short_side=inputs.options.size)
    if inputs.earlier:
        # What the earlier model knows holds at its own scale, so keep that unless the camera has changed.
        earlier, known_size = inputs.earlier.preprocessing, inputs.earlier.training["plan"]["object_size"]
        if 2 / 3 < Objects(inputs.train, earlier).median / known_size < 3 / 2:
            return earlier
    return choose_scale(inputs.train, share)
