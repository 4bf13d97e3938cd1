"""Geometry of boxes: arrays of shape (N, 4) holding continuous (left, top, right, bottom) corners."""

import numpy as np


def sides(boxes: np.ndarray) -> np.ndarray:
    """Width and height of each box, shape (N, 2)."""
    return boxes[:, 2:] - boxes[:, :2]


def areas(boxes: np.ndarray) -> np.ndarray:
    return sides(boxes).prod(axis=1)


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return boxes.clip(0, np.array([width, height, width, height], boxes.dtype))


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that each of N boxes shares with each of M, shape (N, M)."""
    left, top, right, bottom = first.T[:, :, None]
    across = np.minimum(right, second[:, 2]) - np.maximum(left, second[:, 0])
    down = np.minimum(bottom, second[:, 3]) - np.maximum(top, second[:, 1])
    return across.clip(min=0) * down.clip(min=0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of each of N boxes with each of M, shape (N, M). No area gives 0."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-12)
