"""Whether each class is a part, which good pieces hold, or a defect. Nothing else decides that."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import mode

import numpy as np
from scipy.spatial.distance import pdist

from partsight._utils.text import listed
from partsight.boxes import centres
from partsight.data.dataset import Dataset, Sample
from partsight.errors import TrainingError
from partsight.geometry.fit import Fit
from partsight.runtime.card import ModelCard, Role
from partsight.training.options import Options

COMMON = 0.8  # of the images; without good pieces to look at, a rarer class is taken for a defect
USUAL = 0.5  # of the images, that have the full number of a part
RIGID = 0.03  # by which the distances between parts vary
MOSTLY_SHOWING = 0.7  # of the images


def stated_roles(options: Options, classes: Collection[str]) -> dict[str, Role]:
    if unknown := [name for name in (*options.part, *options.defect) if name not in classes]:
        known = (
            f"The classes are {listed(list(classes), most=50)}" if classes else "This model has no classes"
        )
        raise TrainingError(f"--part or --defect names {listed(unknown)}, which is no class. {known}.")
    if both := sorted({*options.part} & {*options.defect}):
        raise TrainingError(f"{listed(both)} cannot be both --part and --defect.")
    parts: dict[str, Role] = dict.fromkeys(options.part, "part")
    return parts | dict.fromkeys(options.defect, "defect")


def infer_roles(train: Dataset, in_good: Collection[str], fits: Mapping[Path, Fit]) -> dict[str, Role]:
    """`in_good` are the classes that the good pieces without labels evidently hold."""
    samples = [sample for sample in train.samples if sample.truth != "faulty"]
    # A few images without objects may be empty fixtures or blank frames, which say nothing of a class.
    showing = [sample for sample in samples if len(sample.labels) or sample.truth]
    samples = showing if len(showing) > MOSTLY_SHOWING * len(samples) else samples
    counts = np.reshape(
        [np.bincount(s.labels[~s.crowd], minlength=len(train.classes)) for s in samples],
        (-1, len(train.classes)),
    )
    is_good, roles = np.array([sample.truth == "good" for sample in samples], bool), {}
    for name, own in zip(train.classes, counts.T, strict=True):
        role: Role = "defect"
        if name in in_good or own[is_good].any():
            role = "part"
        elif not is_good.any() and np.count_nonzero(own) > COMMON * len(own):
            role = _of_a_common_class(samples, train.classes.index(name), own.tolist(), fits)
        roles[name] = role
    return roles


def _of_a_common_class(
    samples: Sequence[Sample], label: int, counts: list[int], fits: Mapping[Path, Fit]
) -> Role:
    """A defect too can be on nearly every image, but the pieces of one design differ in how many."""
    if not fits:  # a part may be missing, but is never extra, and parts keep their distances
        layouts = [
            np.sort(pdist(centres(sample.boxes[(sample.labels == label) & ~sample.crowd]))) + 1
            for sample, count in zip(samples, counts, strict=True)
            if count == max(counts) > 1
        ]
        is_usual = len(layouts) > USUAL * len(counts)
        is_rigid = is_usual and np.median(abs(layouts / np.median(layouts, axis=0) - 1)) < RIGID
        return "part" if is_rigid else "unknown"
    designs = defaultdict(list)
    for sample, count in zip(samples, counts, strict=True):
        designs[fits[sample.path].reference].append(count)
    # With about one piece for each design, only a count that they all share shows a part.
    groups = list(designs.values()) if len(designs) <= len(samples) / 2 else [counts]
    return "part" if sum(own.count(mode(own)) for own in groups) > COMMON * len(samples) else "defect"


def roles_in_words(card: ModelCard) -> Iterator[str]:
    meanings: dict[Role, str] = {
        "part": "Parts, which good pieces hold",
        "defect": "Defects, which fail a piece unless a rule allows them",
        "unknown": "Parts or defects, as the images do not show which",
    }
    for role, meaning in meanings.items():
        if names := card.with_role(role):
            yield f"{meaning}: {listed(names, most=30)}."
    yield "To state a class's role, give --part NAME or --defect NAME."
