"""Scores of the records of `inspect` on a set in MVTec AD's layout, by none of Partsight's own code.

A piece is good if its folder is named `good`. The mask of `test/KIND/NAME.png` is
`ground_truth/KIND/NAME_mask.png`.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.stats import rankdata

# A box points at a defect only if it is within one of these, or a box around the whole frame would do.
FRAME_SHARE, MASK_TIMES = 0.15, 10

Record = dict[str, Any]


class PieceScores(NamedTuple):
    auroc: float  # percent
    escapes: list[bool]  # for each faulty piece, whether it passed
    rejects: list[bool]  # for each good piece, whether it did not pass
    pointed_at: list[bool]  # for each piece that failed and has a mask, whether a box is on its defect


def score_pieces(records: Sequence[Record], masks: Path | None = None) -> PieceScores:
    good = [record for record in records if is_good(record["image"])]
    faulty = [record for record in records if not is_good(record["image"])]
    pointed_at = []
    for record in faulty if masks else ():
        image = Path(record["image"])
        file = masks / image.parent.name / f"{image.stem}_mask.png"
        if record["verdict"] == "fail" and file.exists():
            mask = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
            pointed_at.append(any(points_at(found["box"], mask) for found in record["detections"]))
    return PieceScores(
        auroc([suspicion(record) for record in good], [suspicion(record) for record in faulty]),
        [record["verdict"] == "pass" for record in faulty],
        [record["verdict"] != "pass" for record in good],
        pointed_at,
    )


def held_back(test: Path) -> list[Path]:
    """The pieces that chose nothing: all but every third in the order of their paths, from the first."""
    return [path for place, path in enumerate(sorted(test.glob("*/*"))) if place % 3]


def is_good(image: str | Path) -> bool:
    return Path(image).parent.name == "good"


def suspicion(record: Record) -> float:
    """An uninspected piece has no score. It ranks highest, since no limit would let it pass."""
    return math.inf if record["verdict"] == "uninspected" else record["score"]


def auroc(good: Sequence[float], faulty: Sequence[float]) -> float:
    """The percentage of pairs in which the faulty piece scores over the good one. A tie counts half."""
    if not (good and faulty):
        return math.nan
    wins = rankdata([*faulty, *good])[: len(faulty)].sum() - len(faulty) * (len(faulty) + 1) / 2
    return float(100 * wins / (len(good) * len(faulty)))


def points_at(box: Sequence[float], mask: np.ndarray) -> bool:
    """Whether the box touches the mask, and is not far larger than it."""
    left, top, right, bottom = (max(0, round(edge)) for edge in box)
    inside = mask[top : bottom + 1, left : right + 1]
    largest = max(FRAME_SHARE * mask.size, MASK_TIMES * np.count_nonzero(mask))
    return bool(inside.any() and inside.size <= largest)
