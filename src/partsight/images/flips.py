"""The eight ways to lay a picture down: its mirror images and quarter turns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Flip(NamedTuple):
    """One of the symmetries of a square, applied in the order of the fields."""

    horizontal: bool = False  # left and right change places
    vertical: bool = False
    transpose: bool = False

    def image(self, pixels: np.ndarray) -> np.ndarray:
        """A view of the (H, W, ...) pixels."""
        flipped = pixels[:: -1 if self.vertical else 1, :: -1 if self.horizontal else 1]
        return flipped.swapaxes(0, 1) if self.transpose else flipped

    def boxes(self, boxes: np.ndarray, size: Sequence[float]) -> np.ndarray:
        """Where (N, 4) boxes land. `size` is the picture's width and height before the flip."""
        (width, height), (left, top, right, bottom) = size, boxes.T
        if self.horizontal:
            left, right = width - right, width - left
        if self.vertical:
            top, bottom = height - bottom, height - top
        return np.stack([top, left, bottom, right] if self.transpose else [left, top, right, bottom], axis=1)


ALL_FLIPS = tuple(Flip(bool(bits & 1), bool(bits & 2), bool(bits & 4)) for bits in range(8))


def exif_flip(orientation: int) -> Flip:
    """From the stored pixels to the upright picture, for an EXIF orientation of 1 to 8."""
    return Flip(orientation in (2, 3, 7, 8), orientation in (3, 4, 6, 7), orientation > 4)
