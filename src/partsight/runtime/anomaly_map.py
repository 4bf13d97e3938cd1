"""How unlike a good piece each part of a photograph is, and the boxes around what stands out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from partsight.detections import Detections

ANOMALY = "anomaly"
AT_LIMIT = 0.5  # the score of a box whose heat is 1
LEVEL_STEP = 0.9  # a peak under the limit is boxed at the first of these powers that it reaches
LEAST_HEAT = 0.25  # under which every piece has peaks


@dataclass(frozen=True, eq=False)
class AnomalyMap:
    heat: np.ndarray  # (rows, columns) float32, evenly over the whole photograph; 1 is the limit
    size: tuple[int, int]  # the photograph's width and height

    @classmethod
    def hottest(cls, maps: Sequence[Self]) -> Self:
        """The greatest heat of several maps of one photograph, on the finest of their grids."""
        grid = max((each.heat for each in maps), key=np.size).shape[::-1]
        heats = [cv2.resize(each.heat, grid, interpolation=cv2.INTER_NEAREST_EXACT) for each in maps]
        return cls(np.max(heats, axis=0), maps[0].size)

    @property
    def peak(self) -> float:
        return float(self.heat.max())

    @property
    def cell(self) -> np.ndarray:
        """The width and height of one cell, in pixels of the photograph."""
        return np.divide(self.size, self.heat.shape[::-1])

    def within(self, box: np.ndarray) -> np.ndarray:
        """A view of the cells that a box touches."""
        left, top = np.floor(box[:2] / self.cell).astype(int).clip(min=0)
        right, bottom = np.ceil(box[2:] / self.cell).astype(int).clip(min=0)
        return self.heat[top:bottom, left:right]

    def peaks_in(self, boxes: np.ndarray) -> np.ndarray:
        return np.array([self.within(box).max(initial=0) for box in boxes])

    def without(self, polygons: Iterable[np.ndarray]) -> Self:
        """No heat in the cells whose centres lie in these (N, 2) outlines, in pixels of the photograph."""
        heat = self.heat.copy()
        rows, columns = np.indices(heat.shape)
        x, y = (columns + 0.5) * self.cell[0], (rows + 0.5) * self.cell[1]
        for polygon in polygons:
            inside = np.zeros(heat.shape, bool)
            for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, 1, axis=0), strict=True):
                if y0 != y1:  # a ray to the left crosses an odd number of sides from inside
                    inside ^= ((y0 > y) != (y1 > y)) & (x > x0 + (y - y0) * (x1 - x0) / (y1 - y0))
            heat[inside] = 0
        return replace(self, heat=heat)

    def detections(self, min_score: float = AT_LIMIT) -> Detections:
        """A box around each area that is over the limit, best first, scored by its peak.

        A lower `min_score` adds the peaks under the limit, and changes no other box.
        """
        least = max(min_score / max(1 - min_score, 1e-9), LEAST_HEAT)
        boxes, peaks, level = [np.zeros((0, 4))], [np.zeros(0)], 1.0
        lowest, peak = LEVEL_STEP * min(least, 1), self.peak
        while level > lowest and np.float32(level) > peak:
            level *= LEVEL_STEP
        while level > lowest:
            _, areas, facts, _ = cv2.connectedComponentsWithStats((self.heat >= level).astype(np.uint8))
            highest = np.zeros(len(facts), np.float32)
            np.maximum.at(highest, areas.ravel().astype(int), self.heat.ravel())
            # An area that reached the level before is the foot of a peak that has its box.
            new = (highest >= max(level, least)) & ((level == 1) | (highest < level / LEVEL_STEP))
            corners, sides = facts[new, :2], facts[new, 2:4]
            boxes.append(np.hstack([corners, corners + sides]) * np.tile(self.cell, 2))
            peaks.append(highest[new].astype(float))
            level *= LEVEL_STEP
        heats = np.concatenate(peaks)
        found = Detections(
            np.concatenate(boxes), heats / (1 + heats), np.zeros(len(heats), np.int64), (ANOMALY,)
        )
        return found[np.argsort(-heats, kind="stable")]
