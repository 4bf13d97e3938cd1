"""Finding the slightly turned copies that a folder of pieces without labels was enlarged with.

In outline such a copy is no nearer to its original than the next piece in the fixture is. But once it is
turned back, its grain and sensor noise agree all over the frame, as those of two exposures do not.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from partsight.data.splitting.descriptors import THUMBNAIL_SIDE, Descriptor
from partsight.data.splitting.duplicates import MOST_COPIES, crowd_size

_FAILURES = 2  # before an image's further look-alikes are passed over
_MISSES = 6  # more images without a copy than with one end the search, which keeps other folders quick
_LEAST_TURN = 0.003  # radians; without a turn, a still fixture's own grain would agree too
_SAME_GRAIN = 0.2  # in the worst patch; unrelated grain gives about 0
_MARGIN = 6  # of a thumbnail, where a turn brings in filling
_LEAST_SIDE, _PATCH, _SLACK = 1024, 48, 6  # pixels


def turned_copies(descriptors: Sequence[Descriptor]) -> list[tuple[int, int]]:
    """Pairs of indices that join them. Labelled pieces may differ in a speck that no patch shows."""
    rows = [row for row, each in enumerate(descriptors) if not len(each.boxes)]
    layouts = np.array([descriptors[row].layout.ravel() for row in rows])
    pairs: list[tuple[int, int]] = []
    found: set[int] = set()
    misses = 0
    for place in np.random.default_rng(0).permutation(len(rows)):
        if (row := rows[place]) in found:
            continue
        nearest = np.argsort((layouts - layouts[place]).std(axis=1), kind="stable")[: 2 * MOST_COPIES]
        copies = list(_copies_of(row, [rows[each] for each in nearest if each != place], descriptors))
        if len(copies) > crowd_size(len(rows)) or 2 * len(copies) >= len(rows):
            return []  # so many share this grain that it is the product's pattern
        pairs += [(row, copy) for copy in copies]
        found.update(copies)
        if (misses := misses + (-1 if copies else 1)) == _MISSES:
            break
    return pairs


def _copies_of(row: int, others: list[int], descriptors: Sequence[Descriptor]) -> Iterator[int]:
    first = descriptors[row]
    fits = {other: fit for other in others if (fit := _turn_between(first, descriptors[other]))}
    grey, failures = first.grey(_LEAST_SIDE) if fits else np.zeros(0), 0
    for other in sorted(fits, key=lambda other: -fits[other][0]):
        if _same_grain(grey, descriptors[other].grey(_LEAST_SIDE), fits[other][1]):
            yield other
        elif (failures := failures + 1) == _FAILURES:
            return


def _turn_between(first: Descriptor, second: Descriptor) -> tuple[float, np.ndarray] | None:
    """How well the thumbnails fit, and the (2, 3) map from the first's fractions to the second's."""
    one, other = first.sample, second.sample
    if (one.width, one.height, one.truth) != (other.width, other.height, other.truth):
        return None
    inner = first.thumbnail[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    start = np.array([[1, 0, _MARGIN], [0, 1, _MARGIN]], np.float32)
    try:  # affine, as a turn shears a picture that was squeezed into a square
        fit, warp = cv2.findTransformECC(inner, second.thumbnail, start, cv2.MOTION_AFFINE, (3, 12, 1e-5))
    except cv2.error:  # they are not alike at all
        return None
    warp[:, 2] = (warp[:, 2] + 0.5 - warp[:, :2].sum(axis=1) * (_MARGIN + 0.5)) / THUMBNAIL_SIDE
    turn = min(abs(warp[1, 0]) * one.height / one.width, abs(warp[0, 1]) * one.width / one.height)
    unscaled = np.allclose(warp.diagonal(), 1, atol=0.02)
    return (fit, warp) if fit > 0.9 and unscaled and turn >= _LEAST_TURN else None


def _same_grain(first: np.ndarray, second: np.ndarray, warp: np.ndarray) -> bool:
    size, wide = np.array(first.shape[::-1]), _PATCH + 2 * _SLACK
    linear = warp[:, :2] * size[:, None] / size
    likeness = []
    for middle in (np.mgrid[1:5, 1:5].reshape(2, -1).T / 5 * size).round():
        corner = linear @ (middle - wide // 2) + warp[:, 2] * size
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        around = _grain(cv2.warpAffine(second, np.c_[linear, corner], (wide, wide), flags=flags))
        patch = _grain(cv2.getRectSubPix(first, (_PATCH + 1, _PATCH + 1), middle.tolist()))
        if (patch != 0).mean() > 0.5:  # a burnt-out or drawn area has none
            match = cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED)
            likeness.append(match.max() + match.min())  # a weave has troughs as deep as its peaks
    return len(likeness) >= 8 and bool(min(likeness) >= _SAME_GRAIN)


def _grain(patch: np.ndarray) -> np.ndarray:
    """The sign of the finest detail, in which noise counts as much as an edge."""
    fine, coarse = (cv2.GaussianBlur(patch.astype(np.float32), (0, 0), sigma) for sigma in (0.7, 1.4))
    return np.sign((fine - coarse).round(2))
