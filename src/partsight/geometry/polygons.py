"""Polygons: arrays of shape (N, 2) that hold the corners in order. They need not be convex."""

from collections.abc import Sequence

import cv2
import numpy as np


def area(polygon: np.ndarray) -> float:
    return cv2.contourArea(polygon.astype(np.float32)) if len(polygon) else 0.0


def clipped(polygon: np.ndarray, box: Sequence[float]) -> np.ndarray:
    """The part inside a box, by Sutherland and Hodgman's method. OpenCV's serves convex polygons only."""
    for axis, sign, edge in zip((0, 1, 0, 1), (1, 1, -1, -1), box, strict=True):
        depths = sign * (polygon[:, axis] - edge)
        if (depths >= 0).all():
            continue
        kept = []
        for end in range(len(polygon)):
            before, after = depths[end - 1], depths[end]
            if (before < 0) != (after < 0):
                kept.append(polygon[end - 1] + (polygon[end] - polygon[end - 1]) * before / (before - after))
            if after >= 0:
                kept.append(polygon[end])
        polygon = np.reshape(kept, (-1, 2))
    return polygon
