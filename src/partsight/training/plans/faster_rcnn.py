"""Training Faster R-CNN as Ren et al. do, jointly or in four stages, and as Zhou and Guo do."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from torch import Tensor

from partsight._utils.text import counted
from partsight.data.dataset import Dataset
from partsight.errors import TrainingError
from partsight.models.faster_rcnn import anchors
from partsight.models.faster_rcnn.alternating import Alternation, Stage
from partsight.models.faster_rcnn.proposals import POSITIVE_IOU, TEST_COUNTS
from partsight.models.layers.vgg import is_vgg
from partsight.models.network import Targets
from partsight.runtime.card import Caps, Suppression
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches.examples import Batch, collate
from partsight.training.batches.image_store import ImageStore
from partsight.training.batches.orientation import MIRRORING
from partsight.training.plans.input_scale import Objects
from partsight.training.plans.optimisers import tenths
from partsight.training.plans.papers import papers_backbone, papers_images, papers_recipe
from partsight.training.plans.plan import Plan, PlanInputs
from partsight.training.recipe import Recipe, StepContext

SHORT_SIDE, LONG_SIDE = 600, 1000
LEAST_PROPOSAL_SIDE = 16  # px of the original image
LIGHT_TRUNK = {"frozen_stride": 4}  # as the reference freezes VGG-16's first two blocks
JOINT_STEPS, WORKPIECE_STEPS, JOINT_DROP = 70_000, 80_000, 50_000
STAGE_STEPS = {
    Stage.FIRST_PROPOSER: 80_000,
    Stage.DETECTOR: 40_000,
    Stage.PROPOSER: 80_000,
    Stage.HEAD: 40_000,
}
STAGE_DROP = 0.75
LAST_STAGE = 1 - STAGE_STEPS[Stage.HEAD] / sum(STAGE_STEPS.values())  # only then are all parts trained


def stage_at(progress: float) -> tuple[Stage, float]:
    """The stage of alternating training at a share of the whole, and the share of that stage spent."""
    step = progress * sum(STAGE_STEPS.values())
    for stage, steps in STAGE_STEPS.items():
        if step < steps:
            return stage, step / steps
        step -= steps
    return Stage.HEAD, 1.0


class AlternatingObjective(Alternation):
    def forward(self, images: Tensor, targets: Targets, progress: float) -> dict[str, Tensor]:
        return self.loss(images, targets, stage_at(progress)[0])


class FasterRcnnPlan(Plan):
    SUPPRESSION = Suppression(iou=0.3)
    CAPS = Caps(min_score=0.05, per_image=100)

    paper_steps: int
    alternating: bool
    constant_rate: bool = False

    @classmethod
    def make(cls, inputs: PlanInputs) -> Self:
        options, workpiece = inputs.options, inputs.model == "ace-faster-rcnn"
        inputs.refuse("upsample")
        if options.alternating and options.batch:
            raise TrainingError("With --alternating, each stage has its own batch size. Leave out --batch.")
        if inputs.earlier and options.size:
            raise TrainingError("Faster R-CNN's anchors are tied to its size. With --from, leave out --size.")
        side = options.size or (inputs.earlier and inputs.earlier.preprocessing.short_side) or SHORT_SIDE
        long_side = side * LONG_SIDE // SHORT_SIDE
        resizing = Preprocessing(short_side=side, long_side=long_side, tile=inputs.tile, smooth=False)
        _require_one_cell(inputs.train, resizing)
        joint_steps = WORKPIECE_STEPS if workpiece else JOINT_STEPS
        return cls(
            preprocessing=inputs.preprocessing(resizing, ace=workpiece),
            architecture=inputs.architecture(**_architecture(inputs, resizing, workpiece=workpiece)),
            batch=options.batch or (1 if workpiece else 2),
            augment=options.augment,
            paper_steps=sum(STAGE_STEPS.values()) if options.alternating else joint_steps,
            alternating=options.alternating,
            constant_rate=options.constant_rate,
        )

    def in_words(self, train: Dataset) -> list[str]:
        objects, scales = Objects(train, self.preprocessing), self.architecture["anchor_scales"]
        overlaps = anchors.coverage(objects.sides, scales)
        listed = ", ".join(f"{scale:g}" for scale in scales)
        jointly = f"jointly, {counted(self.batch, 'image')} a step"
        how = "in four alternating stages" if self.alternating else jointly
        tile = self.preprocessing.tile
        return [
            f"{f'Tiles of {tile} px' if tile else 'Images'} are resized to a short side of "
            f"{self.preprocessing.short_side} px, which makes the typical object "
            f"{objects.median:.0f} px across.",
            f"{len(anchors.anchor_shapes(scales))} anchors of scales {listed}: the best one overlaps an "
            f"object by {overlaps.mean():.2f} IoU on average, and by {POSITIVE_IOU} or more for "
            f"{np.mean(overlaps >= POSITIVE_IOU):.0%} of the objects.",
            f"Proposals and head are trained {how}, on {self.architecture['backbone']}.",
            f"This model classifies {TEST_COUNTS[1]} regions of an image, and can find no more objects.",
        ]

    def recipe(self, train: Dataset, seed: int) -> Recipe:
        plain = train.with_samples(sample.with_objects(~sample.difficult) for sample in train.samples)
        frames = ImageStore(plain, self.preprocessing)
        (flips, _), remarks = self.orientation(frames, MIRRORING)
        draw = papers_images(frames, seed)

        def passes(context: StepContext) -> list[Batch]:
            count = stage_at(context.progress)[0].images_per_step if self.alternating else self.batch
            return [
                collate([each.flipped(flips[context.rng.integers(len(flips))])])
                for each in draw(count, context)
            ]

        def schedule(progress: float) -> float:
            if self.constant_rate:
                return 1
            if self.alternating:
                return tenths(stage_at(progress)[1], [STAGE_DROP])
            return tenths(progress, [JOINT_DROP / self.paper_steps])

        recipe = papers_recipe(self.architecture["backbone"], passes, schedule, remarks)
        if self.alternating:
            return replace(recipe, objective=AlternatingObjective, in_stages=True, usable_from=LAST_STAGE)
        return recipe


def _require_one_cell(train: Dataset, resizing: Preprocessing) -> None:
    for sample in train.samples:
        width, height = resizing.frame_size(sample.width, sample.height)
        if min(width, height) < anchors.STRIDE:
            raise TrainingError(
                f"{sample.path} would be resized to {width}x{height} pixels, and Faster R-CNN needs "
                f"{anchors.STRIDE} each way. Give a larger --size, or choose another --model."
            )


def _architecture(inputs: PlanInputs, resizing: Preprocessing, *, workpiece: bool) -> dict[str, Any]:
    options, sides = inputs.options, Objects(inputs.train, resizing).sides
    scales = anchors.fit_scales(sides) if options.anchor_scales == "auto" else options.anchor_scales
    # The graph does not know an image's scale, so the limit is fixed at the set's typical one.
    scale = np.median([resizing.scale_for(sample.width, sample.height) for sample in inputs.train.samples])
    least_side = LEAST_PROPOSAL_SIDE * scale
    if options.size:
        least_side = min(least_side, np.percentile(sides.min(axis=1), 1) / 2)
    backbone = papers_backbone(options.backbone)
    papers_scales = anchors.SMALL_PART_SCALES if workpiece else anchors.BASELINE_SCALES
    return {
        "backbone": backbone,
        "anchor_scales": list(scales or papers_scales),
        "least_side": round(float(least_side), 1),
    } | ({} if is_vgg(backbone) else LIGHT_TRUNK)
