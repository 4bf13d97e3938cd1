"""Joining data sets, whose classes are matched by name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from partsight.data.dataset import Dataset, Sample
from partsight.data.reading.image_matching import unique_names
from partsight.data.reading.layout import absolute
from partsight.data.split_names import latest
from partsight.errors import DatasetError
from partsight.images.bit_depth import shared_depth


def with_classes(dataset: Dataset, classes: Sequence[str]) -> Dataset:
    """The same objects, numbered by a list that holds all of the data set's classes."""
    numbers = {name: label for label, name in enumerate(classes)}
    if unknown := [name for name in dataset.classes if name not in numbers]:
        raise DatasetError(f"The classes {unknown} are not among {list(classes)}. Rename them, or add them.")
    renumbered = np.array([numbers[name] for name in dataset.classes], np.int64)
    samples = tuple(replace(sample, labels=renumbered[sample.labels]) for sample in dataset.samples)
    return replace(dataset, classes=tuple(classes), samples=samples)


def merge(datasets: Sequence[Dataset]) -> Dataset:
    """All the samples in order, each image once. The first set's classes keep their numbers."""
    classes = tuple(dict.fromkeys(name for dataset in datasets for name in dataset.classes))
    samples: dict[Path, Sample] = {}
    for sample in (sample for dataset in datasets for sample in with_classes(dataset, classes).samples):
        first = samples.get(key := absolute(sample.path))
        samples[key] = sample if first is None else _as_one(first, sample)
    depth = shared_depth(dataset.bit_depth for dataset in datasets for _ in dataset.samples)
    if deeper := [dataset for dataset in datasets if dataset.samples and dataset.bit_depth > depth]:
        raise DatasetError(
            f"The images of {deeper[0].samples[0].path.parent} use {deeper[0].bit_depth} bits and the others "
            f"{depth}, which would be left nearly black. Save them all in one way."
        )
    names = unique_names(list(samples))
    return Dataset(
        classes,
        tuple(replace(sample, name=name) for sample, name in zip(samples.values(), names, strict=True)),
        format=" + ".join(dict.fromkeys(dataset.format for dataset in datasets)),
        bit_depth=max(dataset.bit_depth for dataset in datasets),
        notes=tuple(note for dataset in datasets for note in dataset.notes),
        outlines=sum(dataset.outlines for dataset in datasets),
    )


def _as_one(first: Sample, second: Sample) -> Sample:
    """One sample for an image that is in two sets: one may give its boxes, and the other its truth."""
    if first.truth and second.truth and first.truth != second.truth:
        raise DatasetError(f"{first.path} is given as both a good and a faulty piece. Keep it as one.")
    same = np.array_equal(first.labels, second.labels) and np.allclose(first.boxes, second.boxes, atol=1)
    if first.labelled and second.labelled and not same:
        raise DatasetError(f"{first.path} is in two of the sets, with different labels. Keep it in one.")
    fuller = first if first.labelled else second
    marks = np.unique(np.concatenate([first.marks, second.marks]), axis=0)
    split = latest([first.split, second.split])
    return replace(fuller, split=split, truth=first.truth or second.truth, marks=marks)
