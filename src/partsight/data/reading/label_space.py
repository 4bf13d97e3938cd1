"""Which pixels a record's boxes were drawn on, where its stated size is not the image's."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from partsight.data.formats.annotations import Record

Size = tuple[float, float]  # width, height

MAX_OVERHANG = 0.1  # of the image's side, for an object that the edge cuts off


class LabelSpace(Enum):
    """Each value is what gets counted when boxes are read that way."""

    AS_STATED = ""
    WRONG_TAG = "wrong or missing image sizes corrected"
    UNROTATED = "images whose boxes were turned upright with their EXIF rotation"
    RESIZED = "images whose boxes were scaled from another size of the image"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Mismatch:
    """Images alike in these respects met the same fate, so their boxes are weighed together."""

    stated: Size | None
    actual: tuple[int, int]  # upright
    quarter_turned: bool  # by EXIF
    is_mask: bool


def tolerance(size: Size) -> np.ndarray:
    """How far, across and down, a careless hand or a rounding may put a box past the edge."""
    return np.maximum(2, 0.02 * np.array(size))


def overhang_allowed(size: Size) -> np.ndarray:
    """How far, across and down, a box may reach past the edge and still be clipped."""
    return np.maximum(tolerance(size), MAX_OVERHANG * np.array(size))


def decide_space(mismatch: Mismatch, records: Sequence[Record]) -> LabelSpace:
    stated, actual = mismatch.stated, mismatch.actual
    boxes = np.array([shape.box for each in records for _, shape in each.shapes]).reshape(-1, 2, 2)
    if not len(boxes) or (stated and np.abs(np.subtract(stated, actual)).max() <= 2):
        return LabelSpace.WRONG_TAG

    if mismatch.is_mask and stated:
        if mismatch.quarter_turned and stated == actual[::-1]:
            return LabelSpace.UNROTATED
        same_shape = np.isclose(actual[0] / stated[0], actual[1] / stated[1], rtol=0.01)
        return LabelSpace.RESIZED if same_shape else LabelSpace.UNKNOWN

    def fitting(size: Size) -> int:
        return int((boxes <= size + overhang_allowed(size)).all(axis=(1, 2)).sum())

    def fit(size: Size) -> bool:
        return fitting(size) == len(boxes)

    stored = actual[::-1]
    if stated is None:
        unrotated = mismatch.quarter_turned and fit(stored) and not fit(actual)
        return LabelSpace.UNROTATED if unrotated else LabelSpace.WRONG_TAG
    if mismatch.quarter_turned and stated == stored:
        return LabelSpace.WRONG_TAG if fit(actual) and not fit(stored) else LabelSpace.UNROTATED

    scale = np.divide(actual, stated)
    same_shape = np.isclose(scale[0], scale[1], rtol=0.01)
    share = float(scale.prod())  # of the stated picture, that this one would cover from the top left corner
    # Boxes would not all crowd into a small corner of a larger picture: three into a quarter, or one into
    # a sixty-fourth.
    crowded = scale.max() <= 0.5 and share ** fitting(actual) <= 1 / 64
    if not fit(actual):
        if not (same_shape and fit(stated)):
            return LabelSpace.UNKNOWN
        # In a larger picture many would lie beyond this one's edge. A rare one is a stray, refused by itself.
        if 1 - fitting(actual) / len(boxes) >= (1 - share) / 4:
            return LabelSpace.RESIZED
    elif not fit(stated):
        return LabelSpace.WRONG_TAG
    if same_shape:
        return LabelSpace.WRONG_TAG if crowded else LabelSpace.UNKNOWN
    # Many boxes would not all shun one side of this picture.
    return LabelSpace.UNKNOWN if scale.max() > 1 and len(boxes) >= 10 else LabelSpace.WRONG_TAG
