"""What a data set holds, and what in it would mislead training or its score."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from partsight.boxes import areas
from partsight.data.dataset import Dataset, Sample
from partsight.data.splitting.groups import Groups, find_groups, indices_by, sharing

ENOUGH_PHOTOGRAPHS = 10  # with fewer, validation gets one or two, and a class's score is chance
SIZE_PERCENTILES = (0, 10, 50, 90, 100)


@dataclass(frozen=True)
class ClassFacts:
    name: str
    objects: int
    images: int
    photographs: int  # images, with the copies of one photograph counted once
    size_px: dict[int, float]  # the square root of box area, by percentile
    by_split: dict[str, int]  # objects


@dataclass(frozen=True)
class SplitFacts:
    name: str | None
    images: int
    objects: int
    good_parts: int


@dataclass(frozen=True)
class Member:
    image: str
    split: str | None


@dataclass(frozen=True)
class Findings:
    format: str
    images: int
    photographs: int
    objects: int
    good_parts: int  # images without objects, which are good pieces only where objects are defects
    bit_depth: int
    image_sizes: dict[str, int]  # "640x480": images, commonest first
    classes: list[ClassFacts]
    splits: list[SplitFacts]
    notes: dict[str, list[str]]  # each kind of thing repaired or left out, and where
    videos: list[list[str]]
    duplicates: list[list[Member]]  # the copies of each photograph that has several
    duplicates_across_splits: list[list[Member]]
    frames_across_splits: list[list[Member]]  # pairs of neighbouring video frames
    lots_across_splits: list[list[Member]]
    similar_class_names: list[list[str]]
    rare_classes: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def check_dataset(dataset: Dataset, *, group: str | None = None) -> Findings:
    """`group` is a regular expression that finds the part or lot number in an image's name."""
    dataset = dataset.with_samples(sample.with_objects(~sample.ignored) for sample in dataset.samples)
    samples = dataset.samples
    groups = find_groups(dataset, pattern=group, turned=True)
    classes = _class_facts(dataset, groups)
    frames = [
        [frame, other]
        for frame, around in groups.neighbours().items()
        for other in sorted(around)
        if other > frame
    ]
    return Findings(
        format=dataset.format,
        images=len(samples),
        photographs=len(np.unique(groups.photograph)),
        objects=sum(facts.objects for facts in classes),
        good_parts=sum(not len(sample.labels) for sample in samples),
        bit_depth=dataset.bit_depth,
        image_sizes=dict(Counter(f"{sample.width}x{sample.height}" for sample in samples).most_common()),
        classes=classes,
        splits=_split_facts(samples),
        notes={
            kind: [dataset.notes[row].place for row in rows]
            for kind, rows in indices_by(note.kind for note in dataset.notes).items()
        },
        videos=[[samples[frame].name for frame in video] for video in groups.videos],
        duplicates=[_members(samples, images) for images in groups.copies()],
        duplicates_across_splits=_across_splits(samples, groups.copies()),
        frames_across_splits=_across_splits(samples, frames),
        lots_across_splits=_across_splits(samples, sharing(groups.lot)),
        similar_class_names=[
            [dataset.classes[label] for label in labels]
            for labels in indices_by(map(_plainly, dataset.classes)).values()
            if len(labels) > 1
        ],
        rare_classes=[facts.name for facts in classes if facts.photographs < ENOUGH_PHOTOGRAPHS],
    )


def _class_facts(dataset: Dataset, groups: Groups) -> list[ClassFacts]:
    samples = dataset.samples
    image_of = np.repeat(np.arange(len(samples)), [len(sample.labels) for sample in samples])
    sizes = np.sqrt(areas(np.concatenate([np.zeros((0, 4)), *(sample.boxes for sample in samples)])))
    objects_of = indices_by(label for sample in samples for label in sample.labels.tolist())
    facts = []
    for label, name in enumerate(dataset.classes):
        objects = objects_of.get(label, [])
        images = image_of[objects]
        percentiles = np.percentile(sizes[objects], SIZE_PERCENTILES).round(1).tolist() if objects else []
        facts.append(
            ClassFacts(
                name,
                objects=len(objects),
                images=len(np.unique(images)),
                photographs=len(np.unique(groups.photograph[images])),
                size_px=dict(zip(SIZE_PERCENTILES, percentiles, strict=False)),
                by_split=dict(Counter(split for image in images if (split := samples[image].split))),
            )
        )
    return facts


def _split_facts(samples: Sequence[Sample]) -> list[SplitFacts]:
    facts = []
    for split in ("train", "val", "test", None):
        if counts := [len(sample.labels) for sample in samples if sample.split == split]:
            facts.append(SplitFacts(split, len(counts), sum(counts), good_parts=counts.count(0)))
    return facts


def _members(samples: Sequence[Sample], images: list[int]) -> list[Member]:
    return [Member(samples[index].name, samples[index].split) for index in images]


def _across_splits(samples: Sequence[Sample], groups: list[list[int]]) -> list[list[Member]]:
    # Images in no split are trained on.
    return [
        _members(samples, images)
        for images in groups
        if len({samples[index].split or "train" for index in images}) > 1
    ]


def _plainly(name: str) -> str:
    """A class name without what people vary by accident. A hyphen in "M3-10" or "M-310" is meant."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s\u200b\ufeff]|(?<=\D)[-_](?=\D)", "", folded)
