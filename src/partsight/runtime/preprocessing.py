"""From a photograph to the frame that the network reads, alike in training and at run time."""

import math

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from partsight.errors import ImageError

# The network holds about 200 bytes for each pixel that it reads.
MAX_FRAME_PIXELS = 32_000_000


class Preprocessing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scale: float = Field(default=1.0, gt=0)
    short_side: int | None = Field(default=None, gt=0)  # in place of the scale
    long_side: int | None = Field(default=None, gt=0)  # at most
    square: int | None = Field(default=None, gt=0)  # the side that a fixed-size model warps every image to
    smooth: bool = True  # false for the papers' models, which always resize bilinearly
    bit_depth: int = Field(default=8, ge=8, le=16)
    ace_slope: float | None = Field(default=None, gt=0)

    def scale_for(self, width: int, height: int) -> float:
        if self.square:
            return self.square / math.sqrt(width * height)
        scale = self.short_side / min(width, height) if self.short_side else self.scale
        return min(scale, self.long_side / max(width, height)) if self.long_side else scale

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height of the frame made from an image of this size."""
        if self.square:
            return self.square, self.square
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
            from partsight.lighting import ace  # other models need not wait for SciPy

            rgb = ace(rgb, self.ace_slope)
        # Bilinear is several times faster, but below half size it skips pixels, and so small defects.
        method = cv2.INTER_AREA if size[0] < width / 2 and self.smooth else cv2.INTER_LINEAR
        return cv2.resize(rgb, size, interpolation=method)
