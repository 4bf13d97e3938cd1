"""A picture in grey at halving sizes, and its detail: what is left of it when the light is taken out."""

import cv2
import numpy as np

from partsight.geometry.homography import Size, coverage, sample, scale_at, scaling, shifting, size_of

NOISE = 1.5  # grey levels: fainter detail is not amplified to full contrast


class Pyramid:
    """A picture in grey. Level k has a pixel for every 2 ** k of its own, and is made on first use."""

    def __init__(self, rgb: np.ndarray) -> None:
        self.size = size_of(rgb)
        self._levels = {0: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)}

    def __getitem__(self, level: int) -> np.ndarray:
        if level not in self._levels:
            self._levels[level] = cv2.pyrDown(self[level - 1])
        return self._levels[level]

    def view(self, to_picture: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """The picture sampled from the nearest level, and a mask of where it reaches."""
        level = max(0, round(np.log2(scale_at(to_picture, np.divide(size, 2)))))
        grey = sample(self[level], np.linalg.inv(from_level(level)) @ to_picture, size)
        return grey, coverage(self.size, to_picture, size)


def from_level(level: int) -> np.ndarray:
    """From a level's pixels to the picture's. Halving keeps the first pixel's centre where it was."""
    return shifting(0.5, 0.5) @ scaling(2**level, 2**level) @ shifting(-0.5, -0.5)


def level_near(size: Size, side: float) -> int:
    """The level that has about as many pixels as a square of this side."""
    return max(0, round(np.log2(np.sqrt(size[0] * size[1]) / side)))


def band_of(grey: np.ndarray) -> np.ndarray:
    """The picture without its finest noise and without its shading."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0)
    return smooth - cv2.blur(smooth, (7, 7))


def detail_of(grey: np.ndarray, floor: float = NOISE) -> np.ndarray:
    """The band over its local contrast, so that faint grain counts like a bright edge."""
    band = band_of(grey)
    return band / np.sqrt(cv2.blur(band * band, (11, 11)) + floor**2)


def beyond(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far two aligned pictures differ at each pixel, if an edge may be off by one."""
    near = np.ones((3, 3), np.uint8)
    gaps = [
        cv2.max(cv2.subtract(one, cv2.dilate(other, near)), cv2.subtract(cv2.erode(other, near), one))
        for one, other in ((first, second), (second, first))
    ]
    return cv2.max(*gaps)
