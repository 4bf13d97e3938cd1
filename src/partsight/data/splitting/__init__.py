"""Choosing the images to train on and to validate on, so that no photograph is on both sides."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from partsight._utils.text import counted, listed
from partsight.data.dataset import Dataset
from partsight.data.splitting.fingerprints import Fingerprint
from partsight.data.splitting.groups import Groups, find_groups
from partsight.data.splitting.holdout import MOST_IMAGES, hold_out, units_of
from partsight.errors import DatasetError


@dataclass(frozen=True)
class TrainingSplit:
    train: Dataset
    val: Dataset
    account: list[str]  # plain sentences on what was done, for the printed plan
    independent: bool = True  # false where validation shows what training saw, so its figures flatter
    signatures: dict[Path, Fingerprint] = field(default_factory=dict)
    # Equal for copies, a lot, a clip or a run of frames.
    groups: dict[Path, int] = field(default_factory=dict)
    copies: frozenset[Path] = frozenset()  # each photograph's images but its first


def split_for_training(
    dataset: Dataset,
    *,
    val: Dataset | None = None,
    group: str | None = None,
    seed: int = 0,
    designs: Mapping[Path, Hashable] | None = None,
) -> TrainingSplit:
    """Validate on `val`, or else on the set's own val split, or else on images held out in whole groups.

    `val` has the same classes as `dataset`. `group` is a regular expression that finds the part or lot
    number in an image's path. Test images are never returned, and their copies are not trained on.
    `designs` names each image's design. Where images are held out, whole designs are if that can be done.
    """
    _refuse_if_only_test(dataset, "train")
    if val is not None:
        _refuse_if_only_test(val, "validate")
    groups = find_groups(dataset, *([] if val is None else [val]), pattern=group, turned=True)
    own, given = range(len(dataset)), range(len(dataset), len(groups.samples))
    pool = _in_splits(groups, own, "train", None)
    held = _in_splits(groups, own, "val")
    account = []
    if not pool:
        pool, held = held, []
        account.append("The data set has a val split and no other to train on, so that one is trained on.")
    if val is not None:
        if held:
            account.append(f"The data set's own val split, {counted(len(held), 'image')}, is not used.")
        held = _in_splits(groups, given, "val") or _in_splits(groups, given, "train", None)
    elif held and _dealt_at_random(groups, pool, held):
        account.append(
            "The data set's own train and val splits share most of their videos, lots or photographs, "
            "so they are joined and split afresh."
        )
        pool, held = sorted(pool + held), []

    pool, _ = _keep_apart(groups, pool, _in_splits(groups, [*own, *given], "test"), "test", account)
    if held:
        train, independent = _keep_apart(groups, pool, held, "validation", account)
        how = "given for validation" if val is not None else "of the data set's own val split"
    else:
        train, held, independent = _hold_out(groups, pool, seed, account, designs)
        how = "held out from the data set" if independent else "from the same data set"
    account.insert(0, f"Training on {counted(len(train), 'image')}, and validating on {len(held)} {how}.")

    training = dataset.with_samples(groups.samples[index] for index in train)
    validation = (dataset if val is None else val).with_samples(groups.samples[index] for index in held)
    account += _one_sided_classes(training, validation)
    units = units_of(groups, range(len(groups.samples)))[0]
    numbers = {groups.samples[index].path: number for number, unit in enumerate(units) for index in unit}
    copies = frozenset(groups.samples[index].path for images in groups.copies() for index in images[1:])
    signatures = groups.signatures_by_path()
    return TrainingSplit(training, validation, account, independent, signatures, numbers, copies)


def _refuse_if_only_test(dataset: Dataset, verb: str) -> None:
    if not dataset.samples:
        raise DatasetError(f"There are no images to {verb} on. Give a folder of labelled photographs.")
    if all(sample.split == "test" for sample in dataset.samples):
        raise DatasetError(
            f"{dataset.samples[0].path.parent}: every image is in the test split, which is kept for the "
            f"final score. Give other images to {verb} on."
        )


def _in_splits(groups: Groups, indices: Sequence[int], *splits: str | None) -> list[int]:
    return [index for index in indices if groups.samples[index].split in splits]


def _with_objects(groups: Groups, indices: Sequence[int]) -> list[int]:
    return [index for index in indices if len(groups.samples[index].labels)]


def _dealt_at_random(groups: Groups, train: list[int], val: list[int]) -> bool:
    """Whether keeping to this split would leave a leak, or cost most of the labelled training images."""
    kept, independent = _keep_apart(groups, train, val, "validation", account=[])
    return not independent or 2 * len(_with_objects(groups, kept)) < len(_with_objects(groups, train))


def _keep_apart(
    groups: Groups, train: list[int], others: list[int], side: str, account: list[str]
) -> tuple[list[int], bool]:
    """The training images that give away none of `others`, and whether all that do could be left out."""
    photographs = {groups.photograph[index] for index in others}
    around = groups.neighbours()
    frames = {frame for photograph in photographs for frame in around.get(photograph, ())} - photographs
    lots = {groups.lot[index] for index in others} - {None}
    # Each relation, with the share of the labelled images that must remain for it to be worth acting on.
    # Frames dealt out at random nearly all have a neighbour on the other side.
    relations = [
        (f"copies of {side} photographs", lambda index: groups.photograph[index] in photographs, 0.0),
        (f"images from {side} lots", lambda index: groups.lot[index] in lots, 0.0),
        (f"video frames next to {side} frames", lambda index: groups.photograph[index] in frames, 0.5),
    ]
    independent = True
    for what, related, least_share in relations:
        kept = [index for index in train if not related(index)]
        if len(kept) == len(train):
            continue
        count = len(train) - len(kept)
        labelled = len(_with_objects(groups, train))
        if len(_with_objects(groups, kept)) > least_share * labelled or (kept and not labelled):
            account.append(f"Left out of training, as {what}: {counted(count, 'image')}.")
            train = kept
        else:
            independent = False
            account.append(
                f"Training includes {what} ({counted(count, 'image')}), since too little would be left "
                f"without them. The {side} figures are not independent, and will be too high."
            )
    return train, independent


def _hold_out(
    groups: Groups, pool: list[int], seed: int, account: list[str], designs: Mapping[Path, Hashable] | None
) -> tuple[list[int], list[int], bool]:
    if designs:
        chosen = hold_out(groups.with_lots_joined([designs.get(s.path) for s in groups.samples]), pool, seed)
        if chosen.val and bool(_with_objects(groups, chosen.val)) == bool(_with_objects(groups, pool)):
            whole = {designs[groups.samples[index].path] for index in chosen.val}
            account.append(f"Validation holds out {counted(len(whole), 'whole design')}.")
            return chosen.train, chosen.val, True
        account.append("No whole design can be spared, so validation says nothing of new designs.")
    chosen = hold_out(groups, pool, seed)
    if not chosen.val or (_with_objects(groups, pool) and not _with_objects(groups, chosen.val)):
        account.append(
            "There are too few separate photographs to hold any out, so validation uses training images. "
            "Its figures are not independent, and will be too high: add photographs of other pieces."
        )
        shuffled = np.random.default_rng(seed).permutation(pool).tolist()
        labelled_first = sorted(shuffled, key=lambda index: not len(groups.samples[index].labels))
        return pool, sorted(labelled_first[:MOST_IMAGES]), False

    photographs = set(groups.photograph[pool].tolist())
    if len(photographs) < len(pool):
        account.append(
            f"The {len(pool)} images show {counted(len(photographs), 'photograph')}; "
            "the copies of each stay on one side."
        )
    if videos := sum(not photographs.isdisjoint(video) for video in groups.videos):
        cuts = f", and {counted(len(chosen.at_cuts), 'image')} at the cuts left out" if chosen.at_cuts else ""
        account.append(f"Found {counted(videos, 'video')}; frames are held out in unbroken runs{cuts}.")
    lots = [groups.lot[index] for index in pool]
    if found := set(lots) - {None}:
        unmatched = f" It finds none in {counted(lots.count(None), 'name')}." if None in lots else ""
        account.append(f"The group pattern finds {counted(len(found), 'lot')}, each kept whole.{unmatched}")
    return chosen.train, chosen.val, True


def _one_sided_classes(train: Dataset, val: Dataset) -> list[str]:
    counts = list(zip(train.classes, train.class_counts(), val.class_counts(), strict=True))
    sentences = []
    if unjudged := [name for name, trained, judged in counts if trained and not judged]:
        sentences.append(
            f"Validation has no {listed(unjudged, 'or')}, so it cannot say how well they are found."
        )
    if untaught := [name for name, trained, judged in counts if judged and not trained]:
        sentences.append(f"Training has no {listed(untaught, 'or')}, so the model cannot learn them.")
    return sentences
