"""Which pixels a record's boxes were drawn on, where its stated size is not the image's."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from partsight.data.formats.records import Record

Size = tuple[float, float]  # width, height


class Frame(Enum):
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


def exif_orientation(path: Path) -> int:
    """From 1, upright, to 8. An image with broken EXIF is shown as it is stored."""
    broken = (OSError, SyntaxError, ValueError, struct.error, Image.DecompressionBombError)
    with suppress(*broken), Image.open(path) as image:
        if (orientation := image.getexif().get(ExifTags.Base.Orientation, 1)) in range(1, 9):
            return int(orientation)
    return 1


def hair(size: Size) -> np.ndarray:
    """How far, across and down, a careless hand or a rounding may put a box past the edge."""
    return np.maximum(2, 0.02 * np.array(size))


def decide_frame(mismatch: Mismatch, records: Sequence[Record]) -> Frame:
    stated, actual = mismatch.stated, mismatch.actual
    boxes = np.array([shape.box for each in records for _, shape in each.shapes]).reshape(-1, 2, 2)
    if not len(boxes) or (stated and np.abs(np.subtract(stated, actual)).max() <= 2):
        return Frame.WRONG_TAG

    def fit(size: Size) -> bool:
        return bool((boxes <= size + hair(size)).all())

    stored = actual[::-1]
    if stated is None:
        unrotated = mismatch.quarter_turned and fit(stored) and not fit(actual)
        return Frame.UNROTATED if unrotated else Frame.WRONG_TAG
    if mismatch.quarter_turned and stated == stored:
        return Frame.WRONG_TAG if fit(actual) and not fit(stored) else Frame.UNROTATED

    scale = np.divide(actual, stated)
    same_shape = np.isclose(scale[0], scale[1], rtol=0.01)
    if not fit(actual):
        return Frame.RESIZED if same_shape and fit(stated) else Frame.UNKNOWN
    if not fit(stated):
        return Frame.WRONG_TAG
    # The boxes fit both sizes, so only their number is evidence. Several would not all crowd into the
    # top left quarter of a larger picture, and many would not all shun one side of this one.
    if same_shape:
        return Frame.WRONG_TAG if scale[0] <= 0.5 and len(boxes) >= 3 else Frame.UNKNOWN
    return Frame.UNKNOWN if scale.max() > 1 and len(boxes) >= 10 else Frame.WRONG_TAG


def turn_upright(boxes: np.ndarray, orientation: int, upright: Size) -> np.ndarray:
    """Move boxes from the stored pixels to the upright image, for EXIF's quarter turns, 5 to 8."""
    turned = boxes[:, [1, 0, 3, 2]]
    if orientation in (6, 7):
        turned[:, [0, 2]] = upright[0] - turned[:, [2, 0]]
    if orientation in (7, 8):
        turned[:, [1, 3]] = upright[1] - turned[:, [3, 1]]
    return turned
