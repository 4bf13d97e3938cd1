"""The default detector's training: scale, crop size, zoom and levels all follow from the labels' sizes."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pydantic import Field
from torch import Tensor

from partsight._utils.text import listed
from partsight.data.dataset import Dataset, varied_first
from partsight.images.flips import ALL_FLIPS, Flip
from partsight.models import SHIPPED, build_model
from partsight.models.network import Network
from partsight.runtime.card import Suppression
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches.crops import NEAR_OBJECTS, WIDE_SIDE, CropSampler
from partsight.training.batches.examples import collate
from partsight.training.batches.hard_negatives import HardNegativeMining
from partsight.training.batches.image_store import ImageStore
from partsight.training.batches.photometric import HARSH_GAINS, HARSH_SHARE
from partsight.training.plans.input_scale import Objects, choose_scale
from partsight.training.plans.optimisers import adamw, flat_then_linear, warm_up
from partsight.training.plans.plan import Plan, PlanInputs
from partsight.training.recipe import Objective, Recipe, StepContext

PIXELS_PER_BATCH = 16 * 160 * 160
PRUNING_PIXELS, PRUNING_IMAGES = 1_000_000, 16  # of crops, and the images that they come from
LARGE_CLASS = 112  # px; a class whose objects are typically larger needs stride 32


class DefaultPlan(Plan):
    SUPPRESSION = Suppression(iou=0.55, second_opinions=True, voting=True)
    OWN_SCHEDULE = False
    BRIGHTENS = True
    BACKGROUND_BY_CLASS = True
    QUANTISED = True
    PAIRS = True
    RATES: ClassVar[tuple[float, float]] = 4e-4, 2e-3  # of the backbone, and of the new layers
    MOST_CROPS: ClassVar[int] = 12

    object_size: float  # the median, in frame pixels
    crop: int
    zoom: float  # each crop is enlarged or shrunk by up to this share
    near_objects: float = NEAR_OBJECTS  # the share of crops that are placed on an object
    harsh_light: float = 0.0  # the share of crops whose light is changed a lot
    # Of a batch's crops, those that repeat a false alarm. Stored files have the older key.
    hard_negatives: int = Field(default=0, validation_alias="reviewed", serialization_alias="reviewed")

    @property
    def least_gain(self) -> float:
        return HARSH_GAINS[0] if self.augment and self.harsh_light else super().least_gain

    @classmethod
    def make(cls, inputs: PlanInputs) -> Self:
        inputs.refuse("upsample", "anchor_scales", "alternating", "tile")
        options, resizing = inputs.options, _resizing(inputs)
        objects = Objects(inputs.train, resizing)
        crop = int(np.clip(32 * np.ceil(1.08 * objects.extent / 32), 128, 320))
        strides = [8, 16, 32] if objects.class_medians.max() > LARGE_CLASS else [8, 16]
        # Under a fixed camera a class keeps its size, and size is then a cue that zoom would erase.
        zoom = float(np.interp(objects.spread, [0.22, 0.45], [0.03, 0.25]))
        network = SHIPPED[inputs.model]
        if options.backbone:
            network = network | {"backbone": options.backbone, "slim": False}
        if inputs.paired:
            network = network | {"paired": True}
        batch = options.batch or int(np.clip(PIXELS_PER_BATCH // crop**2, 6, cls.MOST_CROPS))
        # Mining pays where false alarms reject good pieces. Elsewhere it measured no better.
        has_good_parts = any(not len(sample.labels) for sample in inputs.train.samples)
        return cls(
            preprocessing=inputs.preprocessing(resizing),
            architecture=inputs.architecture(**network, strides=strides),
            batch=batch,
            hard_negatives=batch // 4 if has_good_parts or inputs.paired else 0,
            augment=options.augment,
            object_size=round(objects.median, 1),
            crop=crop,
            harsh_light=HARSH_SHARE,
            zoom=round(zoom, 2) if options.augment else 0,
        )

    def in_words(self, train: Dataset) -> list[str]:
        side, scale = self.preprocessing.short_side, self.preprocessing.scale
        resized = f"resized to a short side of {side} px" if side else f"scaled by {scale:g}"
        *finer, coarsest = map(str, self.architecture["strides"])
        zoom = f"zoomed by up to {self.zoom:.0%}" if self.zoom else "at that scale"
        if 0 < self.zoom < 0.1:
            zoom += " as sizes hardly vary"
        wide = f" Every third step takes crops of {WIDE_SIDE} px." if self.crop < WIDE_SIDE else ""
        again = f" Up to {self.hard_negatives} of them are hard negatives." if self.hard_negatives else ""
        return [
            f"Images are {resized}, which makes the typical object {self.object_size:.0f} px across.",
            f"The network looks for objects on grids of {', '.join(finer)} and {coarsest} px.",
            f"Each step learns from {self.batch} crops of {self.crop} px, {zoom}.{again}{wide}",
        ]

    def first_network(self, model: str, train: Dataset, weights: Path) -> Network:
        crops = self._typical_crops(train) if self.architecture.get("slim") else []
        return build_model(model, len(train.classes), pretrained=weights, crops=crops, **self.architecture)

    def _typical_crops(self, train: Dataset) -> list[Tensor]:
        with_objects = [sample for sample in varied_first(train).samples if not sample.crowd.all()]
        some = train.with_samples(with_objects[:PRUNING_IMAGES])
        sampler = self._sampler(ImageStore(some, self.preprocessing, fits=self.fits), ALL_FLIPS)
        rng = np.random.default_rng(0)
        batches = math.ceil(PRUNING_PIXELS / (self.batch * self.crop**2))
        return [
            collate(list(sampler.crops(self.batch, StepContext(0, 0, rng, 0)))).images for _ in range(batches)
        ]

    def _sampler(
        self,
        frames: ImageStore,
        flips: Sequence[Flip],
        reversals: Mapping[int, Sequence[Flip]] | None = None,
        parts: Collection[int] = (),
    ) -> CropSampler:
        return CropSampler(
            frames,
            side=self.crop,
            wide_side=WIDE_SIDE,
            zoom=self.zoom,
            near_objects=self.near_objects,
            flips=flips,
            reversals=reversals,
            harsh_light=self.harsh_light if self.augment else None,
            parts=parts if self.augment and self.fits else None,
        )

    def recipe(self, train: Dataset, seed: int) -> Recipe:
        frames = ImageStore(train, self.preprocessing, self.held_by_good, self.fits)
        (flips, facings), remarks = self.orientation(frames, ALL_FLIPS)
        parts = {*self.held_by_good, *self.fitted_parts(train)}  # a defect must be found however it lies
        reversals = {
            label: facing.changed_by
            for label, facing in facings.items()
            if facing.distinct and train.classes[label] in parts
        }
        if reversals:
            names = listed([train.classes[label] for label in reversals])
            remarks += (f"A turned {names} is taught as background, so that a reversed part does not count.",)
        sampler = self._sampler(frames, flips, reversals, {train.classes.index(name) for name in parts})
        return Recipe(
            passes=lambda context: [collate(list(sampler.crops(self.batch - self.hard_negatives, context)))],
            optimiser=partial(adamw, backbone_rate=self.RATES[0], new_rate=self.RATES[1]),
            rate=lambda context: warm_up(context.step) * flat_then_linear(context.progress),
            objective=partial(HardNegativeMining, side=self.crop, count=self.hard_negatives, flips=flips)
            if self.hard_negatives
            else Objective,
            max_gradient_norm=10,
            averaging=True,
            remarks=remarks,
        )


class FastPlan(DefaultPlan):
    """The same recipe, on a network that does a fraction of the work."""

    RATES: ClassVar[tuple[float, float]] = 1e-3, 3e-3
    MOST_CROPS: ClassVar[int] = 16


def _resizing(inputs: PlanInputs) -> Preprocessing:
    if inputs.options.size:
        return Preprocessing(short_side=inputs.options.size)
    if inputs.earlier:
        # What the earlier model knows holds at its own scale, so keep that unless the camera has changed.
        earlier, known_size = inputs.earlier.preprocessing, inputs.earlier.training["plan"]["object_size"]
        if 2 / 3 < Objects(inputs.train, earlier).median / known_size < 3 / 2:
            return earlier
    return choose_scale(inputs.train)
