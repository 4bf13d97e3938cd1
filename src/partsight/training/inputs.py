"""Gather the images to train on and to validate on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse

import numpy as np

from partsight._utils.text import counted
from partsight.data.dataset import Dataset, Sample, Truth
from partsight.data.merging import merge, with_classes
from partsight.data.reading import read_dataset, read_pieces
from partsight.data.splitting import TrainingSplit, split_for_training
from partsight.errors import DatasetError
from partsight.evaluation.provenance import Provenance
from partsight.training.ignoring import with_ignored_objects
from partsight.training.options import Options
from partsight.training.pairing import Pairing, pair_up

ASIDE_SHARE = 0.25  # of the time for DATA, once more for the pieces and for --val


@dataclass(frozen=True)
class Sets:
    data: Dataset
    val: Dataset | None
    limits: list[int | None]  # with which the same images are read again
    pairing: Pairing | None = None


def read_sets(options: Options, seconds: float | None = None, limits: Sequence[int | None] = ()) -> Sets:
    """Read for about `seconds` at most or, given the `limits` of an earlier reading, what that one read."""
    if not (options.data or options.good or (options.bad and options.start_from)):
        raise DatasetError(
            "There is nothing to train on. Give labelled DATA, good pieces with --good, or both."
        )
    read = partial(read_dataset, skip_bad=options.skip_bad, unlabelled_good=options.unlabelled_good)
    # Each read, with its share of the time.
    reads: list[tuple[Callable[..., Dataset], float]] = [
        (partial(read, source, images=options.images, split=options.split), 1 / len(options.data))
        for source in options.data
    ]
    if options.good or options.bad:
        pieces = partial(read_pieces, options.good, options.bad, skip_bad=options.skip_bad)
        reads.append((pieces, ASIDE_SHARE if options.data else 1))
    if options.val:
        reads.append((partial(read, options.val, images=options.val_images), ASIDE_SHARE))
    parts = [
        job(limit=limits[index]) if index < len(limits) else job(seconds=seconds and share * seconds)
        for index, (job, share) in enumerate(reads)
    ]
    used = [part.limit for part in parts]
    val = parts.pop() if options.val else None
    if options.split:  # a split asked for by name, such as VOC's trainval, is all there to learn from
        parts = [
            part.with_samples(replace(s, split=None) if s.split == "val" else s for s in part.samples)
            for part in parts
        ]
    data = merge(parts)
    if pairing := pair_up(options, data, val):
        data, val = pairing.located(data), val and pairing.located(val)
    data, val = (
        with_ignored_objects(data, options, pairing),
        val and with_ignored_objects(val, options, pairing),
    )
    return Sets(data, val, used, pairing)


def gather(options: Options, earlier: Provenance | None = None, sets: Sets | None = None) -> TrainingSplit:
    """The two sides. `earlier` is of the model that training starts from.

    Where there are good pieces and no boxes to learn, the training side has no classes.
    """
    sets = sets or read_sets(options)
    both = merge([sets.data, sets.val]) if sets.val else sets.data
    data, val = with_classes(sets.data, both.classes), sets.val and with_classes(sets.val, both.classes)
    usable = [sample for sample in data.samples if sample.split != "test"]
    is_lesson = bool(options.start_from and not options.data)
    good_alone = not any(len(s.labels) for s in usable) and (
        is_lesson or any(s.truth == "good" for s in usable)
    )
    if not (good_alone or data.class_counts().any()):
        raise DatasetError(
            f"{options.data[0]} has no labelled objects to learn. Label some, or give --good pieces."
        )

    designs = sets.pairing.designs if sets.pairing and not good_alone else None
    split_up = partial(split_for_training, group=options.group, seed=options.seed, designs=designs)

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
        held = share_of([s for s in data.samples if not len(s.labels) and s.truth != "faulty"])
    if val:
        tag = "val" if any(sample.split == "val" for sample in val.samples) else None
        val = val.with_samples([*val.samples, *(replace(sample, split=tag) for sample in held)])
    moved = set(held)
    data = data.with_samples(replace(s, split="val") if s in moved else s for s in data.samples)

    split = split_up(data, val=val)
    account = [*both.in_words(), *split.account]
    split = _without_unmarked_faults(split, account)
    if earlier and (known := earlier.sort(split.val)[0]):
        split = _without_known(split, known, account)
    if good_alone:  # every piece is learnt then, also one that repeats a validation image
        held_out = {sample.path for sample in split.val.samples} if split.independent else set()
        train = replace(data.with_samples(s for s in usable if s.path not in held_out), classes=())
    else:
        train = _with_seen_classes(split.train, options, account)
    return replace(split, train=replace(train, bit_depth=both.bit_depth), account=account)


def given_pieces(split: TrainingSplit, truth: Truth) -> list[Sample]:
    """The good or the faulty pieces of both sides. Without classes, every labelled object is a defect.

    They are in the order of their paths, so that what is learnt of them does not depend on the split.
    """
    both = {sample.path: sample for sample in (*split.train.samples, *split.val.samples)}
    samples = [both[path] for path in sorted(both)]
    if split.train.classes:
        return [sample for sample in samples if sample.truth == truth]
    return [
        replace(s, truth=truth)
        for s in samples
        if (s.truth == "faulty" or len(s.labels) > 0) == (truth == "faulty")
    ]


def is_unmarked_fault(sample: Sample) -> bool:
    return sample.truth == "faulty" and bool(sample.ignored.all())


def _without_unmarked_faults(split: TrainingSplit, account: list[str]) -> TrainingSplit:
    """Its fault could be anywhere, so no part of a faulty piece without boxes is background."""
    if not (faulty := list(filter(is_unmarked_fault, split.train.samples))):
        return split
    account.append(
        f"Kept from the detector, as they have no labelled objects: {counted(len(faulty), 'faulty piece')}."
    )
    train = split.train.with_samples(filterfalse(is_unmarked_fault, split.train.samples))
    return replace(split, train=train, val=split.val.with_samples([*split.val.samples, *faulty]))


def _without_known(split: TrainingSplit, known: list[Sample], account: list[str]) -> TrainingSplit:
    seen = set(known)
    unseen = split.val.with_samples(sample for sample in split.val.samples if sample not in seen)
    if unseen.class_counts().any() or (len(unseen) and not split.val.class_counts().any()):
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
