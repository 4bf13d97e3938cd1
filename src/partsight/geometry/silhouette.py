"""Telling a piece from the table or belt that it lies on, in a small copy of the frame."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

GRID = 24  # points along each side, through which the belt's shading is fitted
SAMPLES = 4  # along each side of a small pixel, so that the time does not grow with the photograph
LEAST_NOISE = 2  # grey levels
SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Silhouette:
    unlike: np.ndarray  # (H, W, 3) each pixel less the belt's colour there
    belt: np.ndarray  # its mean colour

    @classmethod
    def of(cls, frame: np.ndarray, size: tuple[int, int]) -> "Silhouette":
        """The belt is what most of the border shows. It is fitted in each frame, so the light may change."""
        width, height = size
        small = cv2.resize(
            cv2.resize(frame, (SAMPLES * width, SAMPLES * height)), size, interpolation=cv2.INTER_AREA
        )
        points = cv2.resize(small, (GRID, GRID), interpolation=cv2.INTER_NEAREST_EXACT).astype(np.float32)
        border = np.pad(np.zeros((GRID - 2, GRID - 2), bool), 1, constant_values=True).ravel()
        colours, terms = points.reshape(-1, 3), _quadratic(GRID, GRID)
        weights = np.zeros((terms.shape[1], 3), np.float32)
        weights[0] = np.median(colours[border], axis=0)
        for _ in range(3):
            apart = np.linalg.norm(colours - terms @ weights, axis=1)
            on_belt = apart <= 2.5 * np.median(apart[border]) + LEAST_NOISE
            weights = np.linalg.lstsq(terms[on_belt], colours[on_belt], rcond=1e-3)[0]
        belt = (_quadratic(width, height) @ weights).reshape(height, width, 3)
        return cls(small - belt, colours[on_belt].mean(axis=0))

    @cached_property
    def contrast(self) -> np.ndarray:
        return np.sqrt(np.einsum("ijk,ijk->ij", self.unlike, self.unlike))

    def shape(self, threshold: float) -> np.ndarray:
        """(H, W, 4): the colour and strength of each pixel's contrast, which level off past the threshold."""
        return np.dstack([self.unlike, self.contrast]) / (self.contrast + 2 * threshold)[..., None]

    def edges(self, step: float) -> np.ndarray:
        """A mask of where the colour changes by this much at once, as it does not in a shadow."""
        return (cv2.morphologyEx(self.unlike, cv2.MORPH_GRADIENT, SQUARE).max(axis=2) > step).astype(np.uint8)

    def mask(self, threshold: float) -> np.ndarray:
        return cv2.morphologyEx((self.contrast > threshold).astype(np.uint8), cv2.MORPH_CLOSE, SQUARE)


def blobs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The area and the centre of each connected part of a mask, the largest first."""
    _, _, facts, centres = cv2.connectedComponentsWithStats(mask)
    order = 1 + np.argsort(-facts[1:, cv2.CC_STAT_AREA], kind="stable")
    return facts[order, cv2.CC_STAT_AREA], centres[order] + 0.5


def main_centre(mask: np.ndarray) -> np.ndarray | None:
    """Of the largest thing, whose parts may lie a little apart."""
    centres = blobs(joined(mask))[1]
    return centres[0] if len(centres) else None


def joined(mask: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, SQUARE, iterations=2)


@lru_cache(8)
def _quadratic(width: int, height: int) -> np.ndarray:
    x, y = np.meshgrid(*((np.arange(side) + 0.5) / side * 2 - 1 for side in (width, height)))
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=2).reshape(-1, 6).astype(np.float32)
