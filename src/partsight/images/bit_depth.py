"""Camera images of 10 to 16 bits, and their one mapping to 8.

Cameras store 10, 12 or 14 bits in 16 and seldom say which. The depth is therefore found once, over a
whole training set. Stretching each image by itself would make a part's brightness depend on its neighbours.
"""

from collections.abc import Iterable
from statistics import median_low

import numpy as np

from partsight.errors import ImageError

DEEP = (10, 12, 14, 16)


def depth_of(pixels: np.ndarray) -> int:
    """8 for uint8 pixels. For uint16, the least usual depth that holds their values."""
    if pixels.dtype == np.uint8:
        return 8
    brightest = int(pixels.max())
    depth = next(depth for depth in DEEP if brightest < 2**depth)
    return 16 if depth < 16 and _widened(pixels, brightest) else depth


def shared_depth(depths: Iterable[int]) -> int:
    """The depth of the camera that took most of these images.

    One camera's dark and bright images shade into each other. Those beyond a gap were saved in another
    way, and making room for them would leave the rest nearly black.
    """
    deep = [depth for depth in depths if depth > 8]
    depth = median_low(deep or [8])
    while depth + 2 in deep:
        depth += 2
    return depth


def to_8_bits(pixels: np.ndarray, bit_depth: int, name: str) -> np.ndarray:
    """The top 8 of `bit_depth` bits of uint16 pixels. Pixels that are uint8 already stay as they are."""
    if bit_depth not in (8, *DEEP):
        raise ValueError(f"bit_depth must be one of {(8, *DEEP)}, not {bit_depth!r}")
    if pixels.dtype == np.uint8:
        return pixels
    brightest = int(pixels.max())
    if bit_depth == 8:
        if brightest and depth_of(pixels) < 16:
            raise ImageError(
                f"{name}: 8-bit images are expected, and this 16-bit one, with values up to {brightest}, "
                "could be dark or could hold 10, 12 or 14 bits. Save it with 8 bits, or train on images "
                "from this camera."
            )
        bit_depth = 16
    if brightest >= 2**bit_depth:
        raise ImageError(
            f"{name}: {bit_depth}-bit images are expected, with values up to {2**bit_depth - 1}, and this "
            f"one reaches {brightest}. Set the camera as it was for training, or train on such images."
        )
    return (pixels >> (bit_depth - 8)).astype(np.uint8)


def _widened(pixels: np.ndarray, brightest: int) -> bool:
    """Whether this is an 8-bit picture saved at full range, which repeats each byte however dark it is."""
    return brightest % 257 == 0 and pixels.min() < brightest and not (pixels % 257).any()
