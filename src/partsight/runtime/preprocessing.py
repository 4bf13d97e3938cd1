"""From a photograph to the frame that the network reads, alike in training and at run time."""

import math
from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from partsight.errors import ImageError

MAX_FRAME_PIXELS = 500_000_000  # which only enlarging can reach
MEAN_COLOUR = (124, 116, 104)  # of ImageNet


class Preprocessing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scale: float = Field(default=1.0, gt=0)
    short_side: int | None = Field(default=None, gt=0)  # in place of the scale
    long_side: int | None = Field(default=None, gt=0)  # at most
    square: int | None = Field(default=None, gt=0)  # the side that a fixed-size model warps every image to
    size: tuple[PositiveInt, PositiveInt] | None = None  # or the width and height that it is warped to
    smooth: bool = True  # false for the papers' models, which always resize bilinearly
    bit_depth: int = Field(default=8, ge=8, le=16)
    ace_slope: float | None = Field(default=None, gt=0)
    tile: int | None = Field(default=None, gt=0)  # px of the image that become one `square` or `short_side`

    @property
    def window(self) -> int | None:
        """The side of a `tile` in the frame."""
        return (self.square or self.short_side) if self.tile else None

    def without_ace(self) -> Self:
        return self.model_copy(update={"ace_slope": None})

    def scale_for(self, width: int, height: int) -> float:
        if self.tile and self.window:
            return self.window / self.tile
        if self.square or self.size:
            return math.sqrt(math.prod(self.frame_size(width, height)) / (width * height))
        scale = self.short_side / min(width, height) if self.short_side else self.scale
        return min(scale, self.long_side / max(width, height)) if self.long_side else scale

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height of the frame made from an image of this size."""
        if self.square and not self.tile:
            return self.square, self.square
        if self.size:
            return self.size
        scale = self.scale_for(width, height)
        return max(1, round(width * scale)), max(1, round(height * scale))

    def require_room(self, width: int, height: int) -> None:
        if math.prod(self.frame_size(width, height)) > MAX_FRAME_PIXELS:
            scale, limit = self.scale_for(width, height), MAX_FRAME_PIXELS // 1_000_000
            raise ImageError(
                f"{width}x{height} pixels at the model's scale of {scale:.2f} is past the limit of "
                f"{limit} megapixels for a frame. Cut the image into parts."
            )

    def stretch(self, width: int, height: int) -> np.ndarray:
        """The four factors that take a box from an image of this size to its frame."""
        return np.tile(np.divide(self.frame_size(width, height), (width, height)), 2)

    def apply(self, rgb: np.ndarray) -> np.ndarray:
        height, width = rgb.shape[:2]
        self.require_room(width, height)
        size = self.frame_size(width, height)
        if self.ace_slope is not None:
            from partsight.images.ace import ace  # other models need not wait for SciPy

            rgb = ace(rgb, self.ace_slope)
        # Bilinear is several times faster, but below half size it skips pixels, and so small defects.
        method = cv2.INTER_AREA if size[0] < width / 2 and self.smooth else cv2.INTER_LINEAR
        return rgb if size == (width, height) else cv2.resize(rgb, size, interpolation=method)


def region(
    pixels: np.ndarray, corner: Sequence[int] | np.ndarray, size: Sequence[int] | np.ndarray
) -> np.ndarray:
    """A copy of the rectangle of this (width, height) at `corner`, in the mean colour where it overhangs."""
    (left, top), (right, bottom) = corner, np.add(corner, size)
    inside = pixels[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    if inside.shape[1::-1] == tuple(size):
        return np.array(inside)
    filled = np.tile(np.array(MEAN_COLOUR, np.uint8), size[0] * pixels.shape[2] // 3).reshape(1, size[0], -1)
    filled = filled.repeat(size[1], axis=0)
    filled[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return filled
