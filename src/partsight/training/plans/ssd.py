"""Training SSD300 and FPEF-SSD as their papers do."""

from functools import partial
from typing import Self

from partsight.data.dataset import Dataset
from partsight.models.ssd.default_boxes import INPUT_SIDE
from partsight.runtime.card import Caps, Suppression
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches.examples import Batch, collate
from partsight.training.batches.image_store import ImageStore
from partsight.training.batches.orientation import MIRRORING
from partsight.training.batches.ssd_augmentation import augment
from partsight.training.options import FOR_FASTER_RCNN
from partsight.training.plans.input_scale import Objects
from partsight.training.plans.optimisers import tenths
from partsight.training.plans.papers import papers_backbone, papers_images, papers_recipe
from partsight.training.plans.plan import Plan, PlanInputs
from partsight.training.recipe import Recipe, StepContext

STEPS = 120_000
DROPS = (80_000 / STEPS, 100_000 / STEPS)
CACHED_LONG_SIDE = 1000  # at which the smallest crop is still 300 px long


class SsdPlan(Plan):
    SUPPRESSION = Suppression(iou=0.45)
    CAPS = Caps(min_score=0.01, per_class=400, per_image=200)

    @classmethod
    def make(cls, inputs: PlanInputs) -> Self:
        options, fused = inputs.options, inputs.model == "fpef-ssd300"
        inputs.refuse("size", *FOR_FASTER_RCNN, *(() if fused else ["upsample"]))
        resizing = Preprocessing(square=INPUT_SIDE, tile=inputs.tile, smooth=False)
        return cls(
            preprocessing=inputs.preprocessing(resizing),
            architecture=inputs.architecture(
                backbone=papers_backbone(options.backbone),
                upsample=(options.upsample or "nearest") if fused else None,
            ),
            batch=options.batch or (16 if fused else 32),
            augment=options.augment,
            paper_steps=STEPS,
        )

    def in_words(self, train: Dataset) -> list[str]:
        size = Objects(train, self.preprocessing).median
        tile = self.preprocessing.tile
        return [
            f"{f'Tiles of {tile} px' if tile else 'Images'} are warped to {INPUT_SIDE}x{INPUT_SIDE}, "
            f"which makes the typical object {size:.0f} px across.",
            f"Each step learns from {self.batch} images, on {self.architecture['backbone']}.",
        ]

    def recipe(self, train: Dataset, seed: int) -> Recipe:
        frames = ImageStore(train, self._unwarped(train) if self.augment else self.preprocessing)
        (flips, _), remarks = self.orientation(frames, MIRRORING)
        draw = papers_images(frames, seed)

        def passes(context: StepContext) -> list[Batch]:
            rng = context.rng
            wholes = draw(self.batch, context)
            squares = (augment(whole, INPUT_SIDE, rng) if self.augment else whole for whole in wholes)
            return [collate([square.flipped(flips[rng.integers(len(flips))]) for square in squares])]

        return papers_recipe(self.architecture["backbone"], passes, partial(tenths, drops=DROPS), remarks)

    def _unwarped(self, train: Dataset) -> Preprocessing:
        if tile := self.preprocessing.tile:
            return self.preprocessing.model_copy(update={"square": min(tile, CACHED_LONG_SIDE)})
        # A long strip stays longer, or training would see less across it than detection does.
        aspect = max(max(s.width, s.height) / min(s.width, s.height) for s in train.samples)
        long_side = max(CACHED_LONG_SIDE, round(INPUT_SIDE * aspect))
        return self.preprocessing.model_copy(update={"square": None, "long_side": long_side})
