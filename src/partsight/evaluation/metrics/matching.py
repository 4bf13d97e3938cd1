"""Lay out a whole data set's objects and detections as flat arrays, with the pairs that could match.

G: objects in all images. D: detections in all images. P: pairs.
Every metric starts from this, so none of them loops over images or detections.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from partsight import boxes
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.errors import DatasetError

MIN_OVERLAP = 0.5  # no metric accepts a looser match
_BLOCK = 512  # detections compared at once


class Outcome(IntEnum):
    """What a metric makes of one detection."""

    FALSE_ALARM = 0
    HIT = 1
    IGNORED = 2


@dataclass(frozen=True, eq=False)
class Pairing:
    """A set's objects, detections and close pairs. Detections run best first, with ties as given."""

    classes: tuple[str, ...]  # the data set's, then those that only the detector has
    object_labels: np.ndarray  # (G,)
    object_areas: np.ndarray  # (G,)
    object_boxes: np.ndarray  # (G, 4)
    object_images: np.ndarray  # (G,) ascending
    difficult: np.ndarray  # (G,)
    crowd: np.ndarray  # (G,)
    labels: np.ndarray  # (D,)
    scores: np.ndarray  # (D,)
    boxes: np.ndarray  # (D, 4)
    images: np.ndarray  # (D,) indices into the data set
    pair_detections: np.ndarray  # (P,)
    pair_objects: np.ndarray  # (P,) of the detection's image and class
    pair_overlaps: np.ndarray  # (P,) IoU; for a crowd, the share of the detection that is inside it

    @property
    def demanded(self) -> np.ndarray:
        """(G,) bool: the objects that have to be found, being neither difficult nor a crowd."""
        return ~(self.difficult | self.crowd)

    def by_class(self, labels: np.ndarray) -> list[np.ndarray]:
        """For each class, the rows of `labels` that have it, in order."""
        ends = np.bincount(labels, minlength=len(self.classes)).cumsum()
        return np.split(np.argsort(labels, kind="stable"), ends)[:-1]

    def least(self, thresholds: Mapping[str, float | None]) -> np.ndarray:
        """Each class's threshold. Without one, every detection counts."""
        return np.array([thresholds.get(name) or 0 for name in self.classes], float)

    def with_detections(self, kept: np.ndarray) -> Self:
        """Only the detections that a mask keeps, and their pairs."""
        pairs = kept[self.pair_detections]
        return replace(
            self,
            labels=self.labels[kept],
            scores=self.scores[kept],
            boxes=self.boxes[kept],
            images=self.images[kept],
            pair_detections=kept.cumsum()[self.pair_detections[pairs]] - 1,
            pair_objects=self.pair_objects[pairs],
            pair_overlaps=self.pair_overlaps[pairs],
        )


def detector_classes(found: Iterable[Detections]) -> tuple[str, ...]:
    """Every class that the detections can name, in order of first appearance."""
    return tuple(dict.fromkeys(name for detections in found for name in detections.classes))


def require_shared_class(labelled: Sequence[str], detectable: Sequence[str]) -> None:
    if labelled and detectable and set(labelled).isdisjoint(detectable):
        raise DatasetError(
            f"No class is shared: the labels have {list(labelled)} and the detector has {list(detectable)}. "
            "Classes are matched by name, so rename them on one side or choose other data."
        )


def pair_up(dataset: Dataset, found: Sequence[Detections], parts: Collection[str] = ()) -> Pairing:
    """Pair one Detections for each sample with the labels. Classes are matched by name.

    `parts` names the classes that good pieces hold, such as the screws of an assembly.
    """
    if len(found) != len(dataset):
        raise ValueError(f"need one Detections for each of {len(dataset)} images, not {len(found)}")
    detectable = detector_classes(found)
    require_shared_class(dataset.classes, detectable)
    classes = tuple(dict.fromkeys(dataset.classes + detectable))
    numbers = {name: label for label, name in enumerate(classes)}
    found = [
        _renumbered(_checkable(sample, detections, parts), numbers, classes)
        for sample, detections in zip(dataset.samples, found, strict=True)
    ]

    rows, objects, overlaps = [], [], []
    first_row = first_object = 0
    for sample, detections in zip(dataset.samples, found, strict=True):
        for block_rows, block_objects, block_overlaps in _close_pairs(sample, detections):
            rows.append(first_row + block_rows)
            objects.append(first_object + block_objects)
            overlaps.append(block_overlaps)
        first_row += len(detections)
        first_object += len(sample.labels)

    scores = _joined((detections.scores for detections in found), float)
    best_first = np.argsort(-scores, kind="stable")
    return Pairing(
        classes=classes,
        object_labels=_joined((sample.labels for sample in dataset.samples), int),
        object_areas=_joined((sample.areas for sample in dataset.samples), float),
        object_boxes=_joined((sample.boxes.ravel() for sample in dataset.samples), float).reshape(-1, 4),
        object_images=np.arange(len(dataset)).repeat([len(sample.labels) for sample in dataset.samples]),
        difficult=_joined((sample.difficult for sample in dataset.samples), bool),
        crowd=_joined((sample.crowd for sample in dataset.samples), bool),
        labels=_joined((detections.labels for detections in found), int)[best_first],
        scores=scores[best_first],
        boxes=_joined((detections.boxes.ravel() for detections in found), float).reshape(-1, 4)[best_first],
        images=np.arange(len(found)).repeat([len(detections) for detections in found])[best_first],
        pair_detections=np.argsort(best_first)[_joined(rows, int)],
        pair_objects=_joined(objects, int),
        pair_overlaps=_joined(overlaps, float),
    )


def _checkable(sample: Sample, found: Detections, parts: Collection[str]) -> Detections:
    """The detections that can be judged. Without labels, only a defect on a good piece is surely wrong."""
    if sample.labelled:
        return found
    wrong = np.array([sample.truth == "good" and name not in parts for name in found.classes], bool)
    return found[wrong[found.labels]]


def _renumbered(found: Detections, numbers: dict[str, int], classes: tuple[str, ...]) -> Detections:
    labels = np.array([numbers[name] for name in found.classes], int)[found.labels]
    return Detections(found.boxes.astype(float), found.scores, labels, classes)


def _close_pairs(sample: Sample, found: Detections) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the detections, objects and overlaps of one image's pairs, a vertical strip at a time.

    One matrix for a tray of ten thousand parts would take gigabytes.
    """
    left_to_right = np.argsort(found.boxes[:, 0])
    for start in range(0, len(found), _BLOCK):
        rows = left_to_right[start : start + _BLOCK]
        strip = found.boxes[rows]
        near = np.flatnonzero((sample.boxes[:, 2] > strip[0, 0]) & (sample.boxes[:, 0] < strip[:, 2].max()))
        shared = boxes.intersections(strip, sample.boxes[near])
        row, column = np.nonzero((shared > 0) & (found.labels[rows, None] == sample.labels[near]))
        shared, objects, own = shared[row, column], near[column], boxes.areas(strip)[row]
        union = own + boxes.areas(sample.boxes[objects]) - shared
        overlaps = shared / np.where(sample.crowd[objects], own, union)
        close = overlaps >= MIN_OVERLAP
        yield rows[row[close]], objects[close], overlaps[close]


def _joined(parts: Iterable[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.zeros(0, dtype), *parts], dtype=dtype)
