"""From a photograph to the frame that the network reads, alike in training and at run time."""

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
    bit_depth: int = Field(default=8, ge=8, le=16)
    ace_slope: float | None = Field(default=None, gt=0)

    def scale_for(self, width: int, height: int) -> float:
        return self.short_side / min(width, height) if self.short_side else self.scale

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height of the frame made from an image of this size."""
        scale = self.scale_for(width, height)
        across, down = max(1, round(width * scale)), max(1, round(height * scale))
        if across * down > MAX_FRAME_PIXELS:
            raise ImageError(
                f"{width}x{height} pixels at this model's scale of {scale:.2f} is past the limit of "
                f"{MAX_FRAME_PIXELS // 1_000_000} megapixels for one frame. Cut the image into parts."
            )
        return across, down

    def apply(self, rgb: np.ndarray) -> np.ndarray:
        height, width = rgb.shape[:2]
        size = self.frame_size(width, height)
        if self.ace_slope is not None:
            from partsight.lighting import ace  # other models need not wait for SciPy

            rgb = ace(rgb, self.ace_slope)
        # Bilinear is several times faster, but below half size it skips pixels, and so small defects.
        method = cv2.INTER_AREA if size[0] < width / 2 else cv2.INTER_LINEAR
        return cv2.resize(rgb, size, interpolation=method)


def stretch(frame: np.ndarray, width: int, height: int) -> np.ndarray:
    """The four factors that take a box from a width x height image to the frame made from it."""
    return np.tile([frame.shape[1] / width, frame.shape[0] / height], 2)
