"""Joining data sets, whose classes are matched by name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partsight.data.dataset import Dataset
from partsight.data.layout import absolute
from partsight.data.pairing import unique_names
from partsight.errors import DatasetError


def with_classes(dataset: Dataset, classes: Sequence[str]) -> Dataset:
    """The same objects, numbered by a list that holds all of the data set's classes."""
    numbers = {name: label for label, name in enumerate(classes)}
    if unknown := [name for name in dataset.classes if name not in numbers]:
        raise DatasetError(f"The classes {unknown} are not among {list(classes)}. Rename them, or add them.")
    renumbered = np.array([numbers[name] for name in dataset.classes], np.int64)
    samples = tuple(replace(sample, labels=renumbered[sample.labels]) for sample in dataset.samples)
    return replace(dataset, classes=tuple(classes), samples=samples)


def merge(datasets: Sequence[Dataset]) -> Dataset:
    """All the samples in order. The first set's classes keep their numbers."""
    classes = tuple(dict.fromkeys(name for dataset in datasets for name in dataset.classes))
    samples = [sample for dataset in datasets for sample in with_classes(dataset, classes).samples]
    paths = [absolute(sample.path) for sample in samples]
    if repeated := [path for path, count in Counter(paths).items() if count > 1]:
        raise DatasetError(
            f"{len(repeated)} images, such as {repeated[0]}, are in two of the sets given. "
            "Give sets that share no image."
        )
    return Dataset(
        classes,
        tuple(replace(sample, name=name) for sample, name in zip(samples, unique_names(paths), strict=True)),
        format=" + ".join(dict.fromkeys(dataset.format for dataset in datasets)),
        bit_depth=max(dataset.bit_depth for dataset in datasets),
        notes=tuple(note for dataset in datasets for note in dataset.notes),
    )
