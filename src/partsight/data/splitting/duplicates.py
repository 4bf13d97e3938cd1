"""Telling a copy of a photograph from a photograph of another piece under the same camera.

A copy may be re-encoded, resized, brighter, mirrored or turned by quarters. Another piece may differ
in a few pixels only. So a pair must stand out from the crowd of other images, its thumbnails must agree
everywhere and its labelled objects close up, and other pieces must not share as much of its grain.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from partsight.boxes import sides
from partsight.data.splitting.descriptors import Descriptor
from partsight.data.splitting.fingerprints import SAME_LABELS, FingerprintIndex, fingerprint, tree_of
from partsight.images.flips import ALL_FLIPS, Flip

MOST_COPIES = 50  # of one photograph, which is as many as Roboflow makes

_STANDING_OUT = 0.5  # of the distance to the crowd
_FAILURES = 3  # before an image's further candidates are passed over
_MOST_GAIN = 1.6
_PATCH_SIDE = 8
_MOST_PATCHES = 24


def find_duplicates(descriptors: Sequence[Descriptor], known: DisjointSet) -> list[tuple[int, int]]:
    """Pairs of indices that join all copies of each photograph, but for those `known` to be joined."""
    first_with: dict[bytes, int] = {}
    for index, descriptor in enumerate(descriptors):
        first_with.setdefault(descriptor.digest, index)
    exact = [(index, first_with[descriptor.digest]) for index, descriptor in enumerate(descriptors)]
    distinct = list(first_with.values())
    near = _near_duplicates([descriptors[index] for index in distinct], [known[index] for index in distinct])
    return exact + [(distinct[first], distinct[second]) for first, second in near]


def crowd_size(count: int) -> int:
    """The most look-alikes among `count` images that may be copies. More are pieces in a fixture."""
    return min(MOST_COPIES, max(8, count // 4))


def _near_duplicates(descriptors: Sequence[Descriptor], known: Sequence[int]) -> list[tuple[int, int]]:
    if len(descriptors) < 2:
        return []
    prints = FingerprintIndex([fingerprint(each) for each in descriptors])
    joined = DisjointSet(range(len(descriptors)))
    grey = lru_cache(maxsize=4)(Descriptor.grey)
    for index, candidates in enumerate(_candidates(prints)):
        failures = 0
        for other in candidates:
            if known[index] == known[other] or joined.connected(index, other):
                continue
            if _same_photograph(descriptors[index], descriptors[other], grey):
                joined.merge(index, other)
            elif (failures := failures + 1) == _FAILURES:
                break
    # Pieces that each resemble the next can chain into a crowd. A copy among them gives nothing away,
    # since it is no more like its original than the others are.
    faultless = [not len(descriptor.boxes) for descriptor in descriptors]
    crowd = {kind: crowd_size(count) for kind, count in Counter(faultless).items()}
    pairs: list[tuple[int, int]] = []
    for images in joined.subsets():
        few = [index for index in images if 1 < len(images) <= crowd[faultless[index]]]
        pairs += pairwise(index for index in few if not prints.blends_in(index, images))
    return pairs


def _candidates(prints: FingerprintIndex) -> Iterator[list[int]]:
    """For each image, the others worth comparing it with, likeliest first."""
    pictures, labels = prints.pictures, prints.labels
    # Where a defect is too small to show in a thumbnail, its label still finds the copy.
    labelled = np.flatnonzero(prints.objects).tolist()
    by_label = dict(zip(labelled, _standing_out(labels[labelled], SAME_LABELS), strict=True))
    for index, by_picture in enumerate(_standing_out(pictures, within=0.25)):
        others = np.union1d(by_picture, [labelled[row] for row in by_label.get(index, ())]).astype(int)
        apart = np.linalg.norm(pictures[others] - pictures[index], axis=1)
        labels_apart = np.linalg.norm(labels[others] - labels[index], axis=1).clip(max=SAME_LABELS)
        order = np.argsort(apart + 25 * labels_apart, kind="stable")
        yield others[order][apart[order] < 0.25].tolist()


def _standing_out(points: np.ndarray, within: float) -> list[np.ndarray]:
    """For each point, the others that are near it, and much nearer than the crowd."""
    if not len(points):
        return []
    tree, reach = tree_of(points), within / _STANDING_OUT
    distances, rows = tree.query(tree.data, crowd_size(len(points)) + 1, 0.5, distance_upper_bound=reach)
    near = distances < _STANDING_OUT * distances[:, -1:].clip(max=reach)
    return [row[keep & (row != index)] for index, (row, keep) in enumerate(zip(rows, near, strict=True))]


def _same_photograph(
    first: Descriptor, second: Descriptor, grey: Callable[[Descriptor, int], np.ndarray]
) -> bool:
    for flip in _likely_flips(first, second):
        if not _thumbnails_agree(first.thumbnail, flip.image(second.thumbnail)):
            continue
        boxes = np.concatenate([_some(first.boxes), flip.boxes(_some(second.boxes), (1, 1))])
        if not len(boxes):
            return True
        least_side = 2 ** int(np.ceil(np.log2(_PATCH_SIDE / max(sides(boxes).min(), 1e-4))).clip(min=7))
        if _objects_agree(grey(first, least_side), flip.image(grey(second, least_side)), boxes):
            return True
    return False


def _likely_flips(first: Descriptor, second: Descriptor) -> list[Flip]:
    one, other = first.layout.sum(axis=2), second.layout.sum(axis=2)
    one, other = one - one.mean(), other - other.mean()
    spread = max(float(one.std()), float(other.std()))
    misfits = np.array([flip.image(other) - one for flip in ALL_FLIPS]).std(axis=(1, 2))
    tolerated = min(0.5 * spread, 1.5 * misfits.min()) + 2
    return [flip for flip, misfit in zip(ALL_FLIPS, misfits, strict=True) if misfit <= tolerated]


def _thumbnails_agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether no spot differs by more than a change of exposure and resampling explain."""
    blurred = [cv2.GaussianBlur(thumbnail.astype(np.float32), (3, 3), 0) for thumbnail in (first, second)]
    darker, brighter = sorted(blurred, key=np.mean)
    if brighter.mean() + 10 > _MOST_GAIN * (darker.mean() + 10):
        return False
    if max(darker.std(), brighter.std()) + 1 > _MOST_GAIN * (min(darker.std(), brighter.std()) + 1):
        return False
    # A cubic follows gain, gamma and highlights that clip.
    powers = np.vander(darker.ravel().astype(float) / 128 - 1, 4)
    curve = np.linalg.solve(powers.T @ powers + 1e-6 * np.eye(4), powers.T @ brighter.ravel())
    misfit = np.abs((powers @ curve).reshape(brighter.shape) - brighter)
    edges = cv2.morphologyEx(darker, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return bool((misfit <= 5 + 0.2 * edges).all() and misfit.mean() <= 1 + 0.04 * edges.mean())


def _objects_agree(first: np.ndarray, second: np.ndarray, boxes: np.ndarray) -> bool:
    if first.shape != second.shape:
        size = np.minimum(first.shape, second.shape)[::-1].tolist()
        first, second = (cv2.resize(grey, size, interpolation=cv2.INTER_AREA) for grey in (first, second))
    for box in boxes:
        one, other = _patch(first, box), _patch(second, box)
        if (one - other).std() > 2 + 0.4 * max(one.std(), other.std()):
            return False
    return True


def _patch(grey: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The box and a margin, against which even a plain spot shows."""
    corners = box.reshape(2, 2) * grey.shape[::-1]
    margin = 2 + (corners[1] - corners[0]) / 4
    left, top = (corners[0] - margin).clip(min=0).astype(int)
    right, bottom = (corners[1] + margin).astype(int)
    patch = grey[top:bottom, left:right].astype(np.float32)
    return cv2.resize(patch, (_PATCH_SIDE, _PATCH_SIDE), interpolation=cv2.INTER_AREA)


def _some(boxes: np.ndarray) -> np.ndarray:
    """The smallest boxes, to compare close up. A thumbnail shows the others."""
    return boxes[np.argsort(sides(boxes).sum(axis=1))[:_MOST_PATCHES]]
