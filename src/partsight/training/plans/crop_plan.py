"""How a step's pixels are cut from the images, from the objects' sizes and number."""

import math
from typing import NamedTuple

import numpy as np

from partsight.training.batches.crops import FREE_ZOOM, MARGIN, NEAR_OBJECTS
from partsight.training.plans.input_scale import Objects
from partsight.training.plans.plan import PlanInputs

PIXELS_PER_BATCH = 12 * 128 * 128
# Every cell of a smaller square sees its edge. A network that knows nothing else fails inside a frame.
SQUARE = 256
FRAME_FILLING = 0.6  # of a frame's side, from which boxes often end where the frame does
# Shares of the squares. The rest show whole surroundings, and the frame's true edges.
MOSAICS, MOSAICS_WITH_GOOD, MOSAICS_IF_FILLING = 0.9, 0.7, 0.5
NEAR_OBJECTS_BESIDE_MOSAICS = 0.25
FEW_OBJECTS = 50, 1000  # from few to plenty
WIDENING = 250, 1000  # objects, over which small and steady ones get a wider margin
WIDE_MARGIN, SMALL_OBJECT = 64, 40  # px
STEADY_SPREAD = 0.22  # of a class's sizes, under a fixed camera
# Of a step's pixels. Mosaics show little background, so a stain on the table would be counted without any.
NEGATIVES, NEGATIVES_WITH_GOOD = 0.04, 0.15


class CropPlan(NamedTuple):
    """How crops are cut. `DefaultPlan` has fields of these names, and explains them."""

    crop: int
    batch: int
    square: int
    mosaics: float
    margin: int
    near_objects: float
    zoom: float
    hard_negatives: int
    negative_side: int


def plan_crops(objects: Objects, inputs: PlanInputs) -> CropPlan:
    crop = int(np.clip(32 * np.ceil(1.08 * objects.extent / 32), 128, 320))
    batch = inputs.options.batch or int(np.clip(PIXELS_PER_BATCH // crop**2, 4, 12))
    square = min(max(SQUARE, crop), max(objects.frame_side, 64))
    augment, filling = inputs.options.augment, objects.extent >= FRAME_FILLING * objects.frame_side
    has_good = any(not len(sample.labels) for sample in inputs.train.samples)
    # A few defects are soon known by heart, and the work is to learn what surrounds them.
    few = float(np.interp(len(objects.sizes), FEW_OBJECTS, [1, 0])) * has_good
    margin = round(MARGIN + few * (WIDE_MARGIN - MARGIN))
    # Small objects of steady size are often defects that only their surroundings tell from the design.
    if objects.spread <= STEADY_SPREAD and objects.median < SMALL_OBJECT and not inputs.paired:
        margin = max(margin, round(np.interp(len(objects.sizes), WIDENING, [MARGIN, WIDE_MARGIN])))

    # Under a fixed camera a class keeps its size, and size is then a cue that zoom would erase.
    zoom = float(np.interp(objects.spread, [STEADY_SPREAD, 0.6, 0.85], [0.03, 0.2, 0.6]))
    if filling:  # such objects cannot be moved about, and would be learnt by heart
        zoom = max(zoom, float(np.interp(objects.spread, [STEADY_SPREAD, 0.35], [0, FREE_ZOOM])))
    if has_good:
        size_is_no_cue = inputs.paired or len(objects.class_medians) == 1
        zoom = float(np.clip(zoom, size_is_no_cue * few * FREE_ZOOM, FREE_ZOOM))

    packed = augment and not filling
    mosaics = MOSAICS_IF_FILLING if filling else MOSAICS_WITH_GOOD if has_good else MOSAICS
    negative_side = int(np.clip(32 * np.ceil((margin + objects.median) / 32), 64, square))
    blocks = batch * (crop / negative_side) ** 2
    negatives = NEGATIVES_WITH_GOOD if has_good or inputs.paired else NEGATIVES * packed
    return CropPlan(
        crop=crop,
        batch=batch,
        square=square,
        mosaics=mosaics if augment else 0,
        margin=margin,
        near_objects=NEAR_OBJECTS_BESIDE_MOSAICS if packed else NEAR_OBJECTS,
        zoom=round(zoom, 2) if augment else 0,
        hard_negatives=min(math.ceil(negatives * blocks), int(blocks / 2)),
        negative_side=negative_side,
    )
