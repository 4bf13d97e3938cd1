"""Which part of a reference is the piece, and which is only the table that it lay on."""

from functools import lru_cache

import cv2
import numpy as np

from partsight.geometry.homography import corners_of
from partsight.geometry.polygons import area
from partsight.geometry.pyramid import level_near
from partsight.geometry.references import Reference

SIDE = 160
STEP = 4  # levels between neighbouring pixels of a plain table, shading included
LEAST_SOLID = 0.5  # of its outline, that a piece fills; screws scattered over a plain panel fill less


@lru_cache(maxsize=4096)
def extent_of(reference: Reference) -> np.ndarray:
    """The convex outline of a piece that has plain table all round it. Otherwise all of the reference."""
    whole, times = corners_of(reference.size), level_near(reference.size, SIDE)
    small = cv2.GaussianBlur(reference.halved(times), (3, 3), 0)
    flooded = np.zeros(np.add(small.shape[:2], 2), np.uint8)
    cv2.floodFill(small, flooded, (0, 0), (0, 0, 0), (STEP,) * 3, (STEP,) * 3, cv2.FLOODFILL_MASK_ONLY | 4)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(1 - flooded[1:-1, 1:-1])
    if count == 1:
        return whole
    areas = stats[1:, cv2.CC_STAT_AREA]
    piece = np.r_[False, areas > 0.02 * areas.max()][labels]  # without specks of dust
    if piece[[0, -1]].any() or piece[:, [0, -1]].any():
        return whole
    hull = cv2.convexHull(np.argwhere(piece)[:, ::-1].astype(np.int32)).reshape(-1, 2) + 0.5
    return hull * 2**times if piece.sum() > LEAST_SOLID * area(hull) > 0.005 * piece.size else whole
