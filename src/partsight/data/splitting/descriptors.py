"""Small summaries of what each photograph shows, made once and compared many times."""

import hashlib
from dataclasses import dataclass

import cv2
import numpy as np

from partsight.data.dataset import Sample
from partsight.images import read_reduced

THUMBNAIL_SIDE = 64
# Every other row and column, counted from both edges, so that a flip maps the spots onto each other.
_SPOTS = np.r_[1 : THUMBNAIL_SIDE // 2 : 2, THUMBNAIL_SIDE // 2 : THUMBNAIL_SIDE - 1 : 2]
TEXTURE_SIDE = len(_SPOTS)
_FLAT = 0.05  # grey levels; rounding alone must not decide a bit where nothing varies


@dataclass(frozen=True, eq=False)
class Descriptor:
    """A photograph's summary. Its pictures are square and its boxes run from 0 to 1, at any size."""

    sample: Sample
    bit_depth: int
    digest: bytes  # equal for equal pixels
    thumbnail: np.ndarray  # (64, 64) uint8 grey
    layout: np.ndarray  # (8, 8, 3) float32 RGB
    texture: np.ndarray  # (32, 32) bool: where a spot is brighter than its surroundings, however faintly
    boxes: np.ndarray  # (N, 4)

    def grey(self, least_side: int) -> np.ndarray:
        """The photograph in grey, decoded again at a finer scale than the thumbnail's."""
        return cv2.cvtColor(read_reduced(self.sample.path, least_side, self.bit_depth), cv2.COLOR_RGB2GRAY)


def describe(sample: Sample, bit_depth: int) -> Descriptor:
    # From any smaller a picture, fine lines would alias differently in each resized copy.
    rgb = read_reduced(sample.path, 2 * THUMBNAIL_SIDE, bit_depth)
    # In floating point, since the sensor's noise is less than a grey level at this scale.
    small = cv2.resize(rgb.astype(np.float32), (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    return Descriptor(
        sample,
        bit_depth,
        digest=hashlib.sha256(rgb.data).digest(),
        thumbnail=grey.round().astype(np.uint8),
        layout=cv2.resize(small, (8, 8), interpolation=cv2.INTER_AREA),
        texture=(grey - cv2.blur(grey, (3, 3)) > _FLAT)[np.ix_(_SPOTS, _SPOTS)],
        boxes=sample.boxes / np.tile([sample.width, sample.height], 2),
    )
