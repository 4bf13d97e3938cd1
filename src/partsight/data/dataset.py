"""The one dataset type, which every format is read into and written from."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from partsight._utils.text import counted

Truth = Literal["good", "faulty"]


@dataclass(frozen=True, eq=False)
class Sample:
    """One photograph and its N objects. A good piece may hold objects too, as an assembly does."""

    path: Path
    name: str  # unique in its data set: the file name, behind as many folders as tell it apart
    width: int  # of the upright image, as decoded
    height: int
    boxes: np.ndarray  # (N, 4) float64 corners, inside the image and with area
    labels: np.ndarray  # (N,) int64 indices into the data set's classes
    difficult: np.ndarray  # (N,) bool: VOC's metrics neither demand nor punish finding it
    crowd: np.ndarray  # (N,) bool: COCO's region of many unlabelled objects
    areas: np.ndarray  # (N,) float64 for COCO's size ranges: the stated mask area, or else the box's
    split: str | None = None  # "train", "val" or "test", where the data set says
    truth: Truth | None = None  # where it is stated; otherwise only rules can judge the boxes
    labelled: bool = True  # false without a label file: its objects are then unknown, rather than absent
    # (M, 4) float64 corners that cover a faulty piece's fault, and are no objects. A point has no area.
    marks: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))

    @property
    def ignored(self) -> np.ndarray:
        """(N,) bool: regions that say nothing either way, and so are no objects. Each class has a copy."""
        return self.crowd & self.difficult

    def with_objects(self, kept: np.ndarray) -> Self:
        """Only the objects that a mask keeps."""
        fields = ("boxes", "labels", "difficult", "crowd", "areas")
        return replace(self, **{name: getattr(self, name)[kept] for name in fields})


@dataclass(frozen=True)
class Note:
    """One thing that reading repaired or left out."""

    kind: str  # a plural phrase that reads well after a count: "boxes without area dropped"
    place: str  # the file, and the line or object in it


@dataclass(frozen=True, eq=False)
class Dataset:
    classes: tuple[str, ...]
    samples: tuple[Sample, ...]
    format: str
    bit_depth: int = 8  # of the deepest image, so that one mapping to 8 bits serves them all
    notes: tuple[Note, ...] = ()
    outlines: int = 0  # objects read with an outline, a turn or key points, of which only the box is kept
    limit: int | None = None  # where time ran out: the `limit` that reads the same images again

    def __len__(self) -> int:
        return len(self.samples)

    def with_samples(self, samples: Iterable[Sample]) -> Self:
        return replace(self, samples=tuple(samples))

    def in_words(self) -> list[str]:
        """What was read, and how much was repaired or left out."""
        objects = counted(int(self.class_counts().sum()), "object")
        kinds = Counter(note.kind for note in self.notes)
        return [
            f"Read {counted(len(self), 'image')} with {objects} ({self.format}).",
            *(f"  {kind}: {count}" for kind, count in kinds.items()),
        ]

    def class_counts(self) -> np.ndarray:
        """The number of objects of each class."""
        labels = np.concatenate(
            [np.zeros(0, np.int64), *(each.labels[~each.ignored] for each in self.samples)]
        )
        return np.bincount(labels, minlength=len(self.classes))


def varied_first(dataset: Dataset) -> Dataset:
    """The images in an order of which every beginning has all classes and empty images, if it can."""
    order = varied_order([set(sample.labels.tolist()) for sample in dataset.samples])
    return dataset.with_samples(dataset.samples[index] for index in order)


def varied_order(classes: Sequence[Collection[Hashable]]) -> list[int]:
    """A fixed shuffle of images that hold these classes, in which each class and none take turns."""
    met: Counter[Hashable] = Counter()

    def turn(index: int) -> int:
        kinds = classes[index] or [None]
        met.update(kinds)
        return min(met[kind] for kind in kinds)

    return sorted(np.random.default_rng(0).permutation(len(classes)).tolist(), key=turn)
