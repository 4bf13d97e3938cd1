"""The images to score against, and what is known about them."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partsight.data.dataset import Dataset
from partsight.data.merging import merge
from partsight.data.reading import read_dataset, read_pieces
from partsight.data.reading.layout import places_of
from partsight.errors import PartsightError
from partsight.runtime.anomaly_map import ANOMALY

PathLike = str | os.PathLike[str]
Folders = PathLike | Sequence[PathLike] | None


@dataclass(frozen=True)
class Truth:
    dataset: Dataset
    source: Path | None = None  # where the ids of a COCO results list are looked up
    notes: tuple[str, ...] = ()
    name: str = "images given from Python"


def read_truth(
    data: PathLike | Dataset | None,
    *,
    good: Folders = None,
    bad: Folders = None,
    images: PathLike | None = None,
    split: str | None = None,
    skip_bad: bool = False,
    unlabelled_good: bool = False,
) -> Truth:
    """Read the images to score: a Dataset whole, or of a path the named split, or else test, or else val."""
    good, bad = as_paths(good), as_paths(bad)
    if data is None and not (good or bad):
        raise PartsightError(
            "Give the pieces to measure on: labelled DATA, or folders with --good and --bad."
        )
    if data is None and (images or split or unlabelled_good):
        raise PartsightError("--images, --split and --unlabelled-good say how to read DATA. Give it too.")
    notes: list[str] = []
    sets, source = [], None
    if isinstance(data, Dataset):
        sets.append(data)
    elif data is not None:
        source, folder = Path(data), None if images is None else Path(images)
        whole = read_dataset(
            source, images=folder, split=split, skip_bad=skip_bad, unlabelled_good=unlabelled_good
        )
        part, notes = (whole, []) if split else _held_out_part(whole)
        sets.append(part)
        notes += _counted_notes("In the labels", whole)
    if good or bad:
        sets.append(read_pieces(good, bad, skip_bad=skip_bad, to_train=False))
        notes += _counted_notes("Among the pieces", sets[-1])
    name = ", ".join(str(path) for path in (source, *good, *bad) if path)
    return Truth(merge(sets) if good or bad else sets[0], source, tuple(notes), name or Truth.name)


def places_read(data: PathLike | Dataset | None, images: PathLike | None, *pieces: Folders) -> list[Path]:
    """Where `read_truth` would read, and so where no output may go."""
    folders = [path for given in pieces for path in as_paths(given)]
    if data is None or isinstance(data, Dataset):
        return folders
    return [*places_of(Path(data), None if images is None else Path(images)), *folders]


def as_anomalies(truth: Truth) -> Truth:
    """The truth with every labelled object as an anomaly, for a model without classes."""
    dataset, notes = truth.dataset, truth.notes
    if any(len(sample.labels) and sample.truth is None for sample in dataset.samples):
        notes += ("The model has no classes, so every labelled object is taken for a defect.",)
    samples = tuple(replace(sample, labels=np.zeros_like(sample.labels)) for sample in dataset.samples)
    return replace(truth, dataset=replace(dataset, classes=(ANOMALY,), samples=samples), notes=notes)


def as_paths(given: PathLike | Iterable[PathLike] | None) -> list[Path]:
    """One path, several or none, as a list."""
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given or ()))


def _counted_notes(where: str, dataset: Dataset) -> list[str]:
    return [f"{where}, {kind}: {count}." for kind, count in Counter(n.kind for n in dataset.notes).items()]


def _held_out_part(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """The images to score when no split is named, and a sentence on them if there was a choice."""
    for split in ("test", "val"):
        part = dataset.with_samples(sample for sample in dataset.samples if sample.split == split)
        if 0 < len(part) < len(dataset):
            share = f"{len(part)} of {len(dataset)} images"
            return part, [f"Scored the {split} split, {share}. --split chooses another."]
    return dataset, []
