"""Gather the images to train on and to validate on."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from partsight.data.dataset import Dataset
from partsight.data.merging import merge, with_classes
from partsight.data.reading import read_dataset, read_good_parts
from partsight.data.splitting import TrainingSplit, split_for_training
from partsight.errors import DatasetError
from partsight.training.options import DataOptions


def gather(options: DataOptions, seed: int) -> TrainingSplit:
    """Both sides on one list of classes, each of which has objects to learn from."""

    def read(source: Path, images: Path | None, split: str | None = None) -> Dataset:
        return read_dataset(
            source,
            images=images,
            split=split,
            skip_bad=options.skip_bad,
            unlabelled_good=options.unlabelled_good,
        )

    parts = [read(source, options.images, options.split) for source in options.sources]
    if options.split:
        parts = list(map(_as_training_images, parts))
    if options.good:
        parts.append(read_good_parts(options.good, parts[0].classes, skip_bad=options.skip_bad))
    data = merge(parts)
    val = read(options.val, options.images) if options.val else None
    both = merge([data, val]) if val else data
    data, val = with_classes(data, both.classes), val and with_classes(val, both.classes)
    if not data.class_counts().any():
        raise DatasetError(f"{options.sources[0]} has no labelled objects to learn. Label some first.")

    split = split_for_training(data, val=val, group=options.group, seed=seed)
    account = [*both.in_words(), *split.account]

    # A class that the model lists but has never seen would look inspected.
    seen = {data.classes[label] for s in split.train.samples for label in np.unique(s.labels[~s.crowd])}
    if not seen:
        raise DatasetError(f"The training images of {options.sources[0]} have no labelled objects to learn.")
    if unseen := [name for name in data.classes if name not in seen]:
        account.append(f"Left out of the model, with no objects to learn from: {', '.join(unseen)}.")
    train = _only(split.train, tuple(name for name in data.classes if name in seen))
    return replace(split, train=replace(train, bit_depth=both.bit_depth), account=account)


def _as_training_images(dataset: Dataset) -> Dataset:
    """A split asked for by name, such as VOC's trainval, is all there to learn from. A test split is not."""
    return dataset.with_samples(
        replace(sample, split=None) if sample.split == "val" else sample for sample in dataset.samples
    )


def _only(dataset: Dataset, classes: tuple[str, ...]) -> Dataset:
    # All that can be left of another class is crowd regions, which are ignored whatever their label.
    numbers = np.array([classes.index(name) if name in classes else 0 for name in dataset.classes])
    samples = tuple(replace(sample, labels=numbers[sample.labels]) for sample in dataset.samples)
    return replace(dataset, classes=classes, samples=samples)
