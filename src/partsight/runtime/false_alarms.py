"""Places on good pieces that the detector took for objects. A box that shows one again is not reported."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from partsight.boxes import centres, sides
from partsight.detections import Detections

SIDE, SLACK = 48, 8  # px of a stored picture, and how far around a box it is searched for
CONTEXT = 1.8  # times the box's longer side
COARSE = 8  # px of the pictures that choose which few are compared
CANDIDATES = 3
LEAST_SCORE = 0.1  # under which a box is not worth the time
LEAST_CORRELATION = 0.85
MOST_DIFFERENCE = 1.0  # anywhere, in the pictures' deviations: a defect on that very place still counts


@dataclass(frozen=True)
class FalseAlarms:
    pictures: np.ndarray  # (N, SIDE, SIDE, 3) uint8
    lengths: np.ndarray  # (N,) of each picture's side, in pixels of a photograph
    labels: np.ndarray  # the classes that good pieces never hold, to which this applies

    @classmethod
    def of(cls, rgb: np.ndarray, found: Detections, labels: Sequence[int]) -> Self:
        lengths = CONTEXT * sides(found.boxes).max(axis=1)
        cuts = [_cut(rgb, *place, SIDE) for place in zip(centres(found.boxes), lengths, strict=True)]
        return cls(np.array(cuts, np.uint8).reshape(-1, SIDE, SIDE, 3), lengths, np.array(labels, np.int64))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**np.load(io.BytesIO(content), allow_pickle=False))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, pictures=self.pictures, lengths=self.lengths, labels=self.labels)
        return file.getvalue()

    def __add__(self, other: Self) -> Self:
        pictures, lengths = (np.concatenate([vars(self)[n], vars(other)[n]]) for n in ("pictures", "lengths"))
        return type(self)(pictures, lengths, np.union1d(self.labels, other.labels))

    def __len__(self) -> int:
        return len(self.lengths)

    def removed_from(self, found: Detections, rgb: np.ndarray) -> Detections:
        rows = np.flatnonzero(np.isin(np.asarray(found.labels), self.labels) & (found.scores >= LEAST_SCORE))
        if not (len(rows) and len(self)):
            return found
        boxes = self.of(rgb, found[rows], ())
        likeness = boxes._outlines @ self._outlines.T - np.abs(np.log(boxes.lengths[:, None] / self.lengths))
        kept = np.ones(len(found), bool)
        for row, middle, own in zip(rows, centres(found.boxes[rows]), likeness, strict=True):
            kept[row] = not any(self._shows(known, rgb, middle) for known in np.argsort(-own)[:CANDIDATES])
        return found[kept]

    @cached_property
    def _outlines(self) -> np.ndarray:
        small = [cv2.resize(each, (COARSE, COARSE), interpolation=cv2.INTER_AREA) for each in self.pictures]
        return np.array([_standardised(each).ravel() for each in small]) / np.sqrt(3 * COARSE**2)

    def _shows(self, known: int, rgb: np.ndarray, middle: np.ndarray) -> bool:
        picture, wide = self.pictures[known], SIDE + 2 * SLACK
        around = _cut(rgb, middle, self.lengths[known] * wide / SIDE, wide)
        _, best, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(around, picture, cv2.TM_CCOEFF_NORMED))
        difference = _standardised(around[top : top + SIDE, left : left + SIDE]) - _standardised(picture)
        return best >= LEAST_CORRELATION and np.abs(cv2.blur(difference, (7, 7))).max() <= MOST_DIFFERENCE


def _cut(rgb: np.ndarray, middle: np.ndarray, length: float, side: int) -> np.ndarray:
    pixels = max(2, round(length))
    square = cv2.getRectSubPix(rgb, (pixels, pixels), tuple(middle - 0.5))
    return cv2.resize(
        square, (side, side), interpolation=cv2.INTER_AREA if pixels > side else cv2.INTER_LINEAR
    )


def _standardised(picture: np.ndarray) -> np.ndarray:
    values = picture.astype(np.float32)
    return (values - values.mean()) / (values.std() + 1)
