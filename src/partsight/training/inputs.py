"""Gather the images to train on and to validate on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from partsight.data.dataset import Dataset, Sample
from partsight.data.merging import merge, with_classes
from partsight.data.reading import read_dataset, read_good_parts
from partsight.data.splitting import TrainingSplit, split_for_training
from partsight.errors import DatasetError
from partsight.evaluation.provenance import Provenance
from partsight.training.options import Options


def gather(
    options: Options, earlier: Provenance | None = None, seconds: float | None = None
) -> TrainingSplit:
    """The two sides, read in about `seconds` at most. `earlier` is of the model that training starts from."""
    data, val = _read(options, seconds)
    both = merge([data, val]) if val else data
    data, val = with_classes(data, both.classes), val and with_classes(val, both.classes)
    if not data.class_counts().any():
        raise DatasetError(f"{options.data[0]} has no labelled objects to learn. Label some first.")

    split_up = partial(split_for_training, group=options.group, seed=options.seed)

    def share_of(samples: Sequence[Sample]) -> list[Sample]:
        """Those of the samples that would be held out if they were all there is."""
        usable = [sample for sample in samples if sample.split != "test"]
        part = split_up(data.with_samples(usable)) if usable else None
        return list(part.val.samples) if part and part.independent else []

    stated = list(val.samples) if val else [sample for sample in data.samples if sample.split == "val"]
    held: list[Sample] = []
    if earlier and not stated:
        _, validated, new = earlier.sort(data)
        held = [sample for sample in validated if sample.split != "test"] + share_of(new)
    elif options.good and stated and all(len(sample.labels) for sample in stated):
        # Thresholds chosen without a single good part would know nothing of false alarms on them.
        held = share_of([sample for sample in data.samples if not len(sample.labels)])
    if val:
        tag = "val" if any(sample.split == "val" for sample in val.samples) else None
        val = val.with_samples([*val.samples, *(replace(sample, split=tag) for sample in held)])
    moved = set(held)
    data = data.with_samples(replace(s, split="val") if s in moved else s for s in data.samples)

    split = split_up(data, val=val)
    account = [*both.in_words(), *split.account]
    if earlier and (known := earlier.sort(split.val)[0]):
        split = _without_known(split, known, account)
    train = _with_seen_classes(split.train, options, account)
    return replace(split, train=replace(train, bit_depth=both.bit_depth), account=account)


def _read(options: Options, seconds: float | None) -> tuple[Dataset, Dataset | None]:
    read = partial(read_dataset, skip_bad=options.skip_bad, unlabelled_good=options.unlabelled_good)
    each, aside = (seconds / len(options.data), seconds / 4) if seconds else (None, None)
    parts = [
        read(source, images=options.images, split=options.split, seconds=each) for source in options.data
    ]
    if options.split:  # a split asked for by name, such as VOC's trainval, is all there to learn from
        parts = [
            part.with_samples(replace(s, split=None) if s.split == "val" else s for s in part.samples)
            for part in parts
        ]
    if options.good:
        parts.append(
            read_good_parts(options.good, parts[0].classes, skip_bad=options.skip_bad, seconds=aside)
        )
    return merge(parts), read(options.val, images=options.val_images, seconds=aside) if options.val else None


def _without_known(split: TrainingSplit, known: list[Sample], account: list[str]) -> TrainingSplit:
    seen = set(known)
    unseen = split.val.with_samples(sample for sample in split.val.samples if sample not in seen)
    if unseen.class_counts().any():
        account.append(f"Left out of validation, as the earlier model was trained on them: {len(known)}.")
        return replace(split, val=unseen)
    account.append(
        "The earlier model was trained on the validation images, so their figures will be too high."
    )
    return replace(split, independent=False)


def _with_seen_classes(train: Dataset, options: Options, account: list[str]) -> Dataset:
    """A class that the model listed without ever having seen it would look inspected."""
    seen = {train.classes[label] for sample in train.samples for label in sample.labels[~sample.crowd]}
    if not seen:
        raise DatasetError(f"The training images of {options.data[0]} have no labelled objects to learn.")
    if unseen := [name for name in train.classes if name not in seen]:
        account.append(f"Left out of the model, with no objects to learn from: {', '.join(unseen)}.")
    classes = tuple(name for name in train.classes if name in seen)
    # All that can be left of another class is crowd regions, which are ignored whatever their label.
    numbers = np.array([classes.index(name) if name in seen else 0 for name in train.classes])
    samples = tuple(replace(sample, labels=numbers[sample.labels]) for sample in train.samples)
    return replace(train, classes=classes, samples=samples)
