"""The default detector's training: scale, crop size, zoom and levels all follow from the labels' sizes."""

from functools import partial
from typing import Self

import numpy as np

from partsight.data.dataset import Dataset
from partsight.models.backbone import RESNET18
from partsight.runtime.card import Suppression
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.crops import CropSampler
from partsight.training.families.plan import Brief, Plan
from partsight.training.frames import Frames
from partsight.training.optimisers import adamw, flat_then_linear, warm_up
from partsight.training.recipe import Recipe
from partsight.training.scaling import Objects, choose_scale
from partsight.training.symmetry import ALL_MOVES

PIXELS_PER_BATCH = 16 * 160 * 160
LARGE_CLASS = 112  # px; a class whose objects are typically larger needs stride 32
BACKBONE_RATE, NEW_LAYER_RATE = 3e-4, 2e-3


class DefaultPlan(Plan):
    SUPPRESSION = Suppression(iou=0.55, second_opinions=True)

    object_size: float  # the median, in frame pixels
    crop: int
    zoom: float  # each crop is enlarged or shrunk by up to this share
    near_objects: float = 0.75  # the share of crops that are placed on an object

    @classmethod
    def make(cls, brief: Brief) -> Self:
        brief.refuse("upsample", "anchor_scales", "alternating")
        options, resizing = brief.options, _resizing(brief)
        objects = Objects(brief.train, resizing)
        crop = (
            128 if objects.extent <= 64 else int(np.clip(32 * np.ceil(1.25 * objects.extent / 32), 160, 320))
        )
        strides = [8, 16, 32] if objects.class_medians.max() > LARGE_CLASS else [8, 16]
        # Under a fixed camera a class keeps its size, and size is then a cue that zoom would erase.
        zoom = float(np.interp(objects.spread, [0.22, 0.45], [0.03, 0.25]))
        return cls(
            preprocessing=brief.preprocessing(resizing),
            architecture=brief.architecture(backbone=options.backbone or RESNET18, strides=strides),
            batch=options.batch or int(np.clip(PIXELS_PER_BATCH // crop**2, 6, 16)),
            augment=options.augment,
            object_size=round(objects.median, 1),
            crop=crop,
            zoom=round(zoom, 2) if options.augment else 0,
        )

    def in_words(self, train: Dataset) -> list[str]:
        side, scale = self.preprocessing.short_side, self.preprocessing.scale
        resized = f"resized to a short side of {side} px" if side else f"scaled by {scale:g}"
        *finer, coarsest = map(str, self.architecture["strides"])
        zoom = f"zoomed by up to {self.zoom:.0%}" if self.zoom else "at that scale"
        if 0 < self.zoom < 0.1:
            zoom += " as sizes hardly vary"
        return [
            f"Images are {resized}, which makes the typical object {self.object_size:.0f} px across.",
            f"The network looks for objects on grids of {', '.join(finer)} and {coarsest} px.",
            f"Each step learns from {self.batch} crops of {self.crop} px, {zoom}.",
        ]

    def recipe(self, train: Dataset, seed: int) -> Recipe:
        frames = Frames(train, self.preprocessing)
        moves, remarks = self.moves(frames, ALL_MOVES)
        sampler = CropSampler(
            frames,
            side=self.crop,
            zoom=self.zoom,
            near_objects=self.near_objects,
            moves=moves,
            relight=self.augment,
        )
        return Recipe(
            passes=lambda moment: [sampler.batch(self.batch, moment.rng)],
            optimiser=partial(adamw, backbone_rate=BACKBONE_RATE, new_rate=NEW_LAYER_RATE),
            rate=lambda moment: warm_up(moment.step) * flat_then_linear(moment.progress),
            max_gradient_norm=10,
            averaging=True,
            remarks=remarks,
        )


def _resizing(brief: Brief) -> Preprocessing:
    if brief.options.size:
        return Preprocessing(short_side=brief.options.size)
    if brief.earlier:
        # What the earlier model knows holds at its own scale, so keep that unless the camera has changed.
        earlier, known_size = brief.earlier.preprocessing, brief.earlier.training["plan"]["object_size"]
        if 2 / 3 < Objects(brief.train, earlier).median / known_size < 3 / 2:
            return earlier
    return choose_scale(brief.train)
