"""Give each labelled image its entry of a detections file, by file name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from partsight._utils.folders import common_folder
from partsight.boxes import iou
from partsight.data.dataset import Dataset
from partsight.data.reading.image_matching import ImageIndex, shared_ending
from partsight.data.reading.layout import absolute
from partsight.data.split_names import split_named
from partsight.detections import Detections
from partsight.errors import DatasetError
from partsight.evaluation.coco_results import as_entries
from partsight.evaluation.detections_file import Entry, read_file, read_text_folder, refusal


def read_detections(
    path: Path, dataset: Dataset, annotations: Path | None
) -> tuple[list[Detections], list[str]]:
    """As `align`, for a file or folder. A COCO results list takes its ids from the file `annotations`."""
    entries, results = (read_text_folder(path, dataset), []) if path.is_dir() else read_file(path)
    notes: list[str] = []
    if results:
        entries, notes = as_entries(path, results, dataset, annotations, partial(_hits, dataset, path))
    found, unmatched = align(entries, dataset, path)
    return found, notes + unmatched


def align(entries: Sequence[Entry], dataset: Dataset, source: Path) -> tuple[list[Detections], list[str]]:
    """One Detections for each sample, and sentences on all that had no partner. `source` is for messages."""
    owners = _assign(entries, dataset, source)
    if not owners:
        raise DatasetError(
            f"{source} names none of the {len(dataset)} labelled images: it has "
            f"{_examples([entry.image for entry in entries]) or 'no image at all'}, and the labels have "
            f"{_examples([sample.name for sample in dataset.samples])}. "
            "Images are matched by file name, so check DATA and --split."
        )

    found, left_out, failed, wrong_sizes = [], [], [], []
    for index, sample in enumerate(dataset.samples):
        entry = owners.get(index)
        found.append(entry.found if entry and entry.found is not None else Detections.empty(()))
        if entry and entry.in_fractions:
            found[-1] = replace(found[-1], boxes=found[-1].boxes * np.tile([sample.width, sample.height], 2))
        if entry is None:
            left_out.append(sample.name)
        elif entry.found is None:
            failed.append(sample.name)
        elif entry.width not in (None, sample.width) or entry.height not in (None, sample.height):
            wrong_sizes.append(
                f"{entry.place}: {entry.image} is said to be {entry.width}x{entry.height}, "
                f"but {sample.path} is {sample.width}x{sample.height}"
            )
    if wrong_sizes:
        raise refusal(source, wrong_sizes, "Give sizes and boxes in pixels of the upright original image.")

    boxes = np.concatenate([each.boxes for each in found])
    if len(boxes) and 0 < np.abs(boxes).max() <= 1.01:
        raise refusal(
            source, ["every box lies within one pixel of the corner"], "Give pixels, not fractions."
        )

    used = set(map(id, owners.values()))
    unlabelled = [entry.image for entry in entries if id(entry) not in used]
    notes = [
        sentence.format(f"{len(names)} image{'s' * (len(names) != 1)}") + f" ({_examples(names)})."
        for sentence, names in (
            ("The file leaves out {}, scored as having no detections", left_out),
            ("The file reports an error for {}, scored as having no detections", failed),
            ("The labels lack {} of the file, left unscored", unlabelled),
        )
        if names
    ]
    return found, notes


def _hits(dataset: Dataset, source: Path, entries: list[Entry]) -> int:
    """How many labelled objects have a detection of their class on them."""
    try:
        owners = _assign(entries, dataset, source)
    except DatasetError:
        return 0
    hits = 0
    for row, entry in owners.items():
        if entry.found:
            sample = dataset.samples[row]
            same_class = np.array(dataset.classes)[sample.labels, None] == np.array(entry.found.names)
            hits += int((same_class & (iou(sample.boxes, entry.found.boxes) >= 0.5)).any(axis=1).sum())
    return hits


def _assign(entries: Sequence[Entry], dataset: Dataset, source: Path) -> dict[int, Entry]:
    """The entry of each sample that has one. Of namesakes, that whose path ends most like the sample's."""
    rows = {absolute(sample.path): row for row, sample in enumerate(dataset.samples)}
    root = common_folder(list(rows))
    index = ImageIndex(list(rows), root, root)
    claims = []
    for entry in entries:
        wanted = index.by_name(entry.image, root / source.name)
        if images := [each for each in index.best(wanted) if not _in_different_splits(wanted.stated, each)]:
            claims.append((shared_ending(wanted.stated, images[0]), wanted.stated, images, entry))

    owners: dict[int, Entry] = {}
    lengths: dict[Path, int] = {}
    faults = []
    for length, stated, images, entry in sorted(claims, key=lambda claim: -claim[0]):
        if length < len(stated.parts):
            # The paths differ. That is a copy kept elsewhere, unless a namesake is the likelier reading.
            images = [image for image in images if lengths.get(image, 0) <= length]
        if len(images) > 1:
            faults.append(f"{entry.place}: {entry.image} could be {images[0]} or {images[1]}")
        elif images and (first := owners.get(rows[images[0]])):
            faults.append(f"{entry.place}: {entry.image} repeats {first.place}: {first.image}")
        elif images:
            owners[rows[images[0]]], lengths[images[0]] = entry, length
    if faults:
        raise refusal(source, faults, "Give each image once, with enough of its folders to tell it apart.")
    return owners


def _in_different_splits(stated: PurePosixPath, image: Path) -> bool:
    """Whether two paths part at folders such as train and test, which often reuse file names."""
    shared = 1 + shared_ending(stated.parent, image.parent)
    one, other = (split_named("".join(path.parts[-shared - 1 : -shared])) for path in (stated, image))
    return bool(one and other and one != other)


def _examples(names: Sequence[str]) -> str:
    return ", ".join([*names[:3], "..."] if len(names) > 3 else names)
