"""Anchors: their shapes, how well they cover a set of objects, and scales fitted to those objects."""

import math
from collections.abc import Sequence

import numpy as np

STRIDE = 16
RATIOS = (0.5, 1.0, 2.0)  # height over width
BASELINE_SCALES = (128, 256, 512)
SMALL_PART_SCALES = (64, 128, 256, 512)


def anchor_shapes(scales: Sequence[float]) -> list[tuple[float, float]]:
    """The width and height of each anchor of a cell."""
    return [(scale / math.sqrt(ratio), scale * math.sqrt(ratio)) for scale in scales for ratio in RATIOS]


def coverage(sides: np.ndarray, scales: Sequence[float]) -> np.ndarray:
    """For objects of these (width, height), each one's IoU with the best anchor centred on it."""
    shapes = np.array(anchor_shapes(scales))
    shared = np.minimum(sides[:, None], shapes).prod(axis=2)
    return (shared / (sides.prod(axis=1)[:, None] + shapes.prod(axis=1) - shared)).max(axis=1)


def fit_scales(sides: np.ndarray, count: int = 4) -> list[int]:
    """k-means on the logarithm of the objects' sizes, since IoU depends on ratios."""
    logs = np.log(sides).mean(axis=1)
    means = np.quantile(logs, (np.arange(count) + 0.5) / count)
    for _ in range(20):
        nearest = np.abs(logs[:, None] - means).argmin(axis=1)
        for cluster in np.unique(nearest):
            means[cluster] = logs[nearest == cluster].mean()
    return sorted({max(1, round(math.exp(mean))) for mean in means})
