"""What the numbers in a COCO results list stand for.

They should be the ids of the annotation file. But Ultralytics gives an image's file name or the number in
it, and many detectors count the classes from 0 or 1 whatever their ids are.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from partsight.data.dataset import Dataset
from partsight.data.formats.parsing import class_name, read_json
from partsight.errors import DatasetError
from partsight.evaluation.detections_file import CocoResult, Entry, gathered

TRIED_IMAGES = 200  # on which two readings are compared


@dataclass(frozen=True)
class Numbering:
    names: Mapping[str, str]  # for those of the file's ids that it knows
    words: str = ""  # how it departs from COCO's rule


def as_entries(
    path: Path,
    results: Sequence[CocoResult],
    dataset: Dataset,
    annotations: Path | None,
    count_hits: Callable[[list[Entry]], int],
) -> tuple[list[Entry], list[str]]:
    """The entries, and a sentence on each departure from the annotation file's ids.

    Another numbering is taken only where those ids cannot be meant. Where they can, and it fits the labels
    far better, the list is refused: choosing the better score would flatter the detector.
    """
    image_ids = {each.image_id for each in results if not each.file_name}
    category_ids = {each.category_id for each in results if not each.category_name}
    images, classes = _numberings(image_ids, category_ids, dataset, annotations)
    if not images or not classes:
        raise DatasetError(
            f"{path} is a COCO results list, which names images and classes by number. "
            "As DATA, give the COCO annotation file itself that these numbers come from."
        )
    readings = list(product(images, classes))
    tried = set(list(dict.fromkeys(each.image_id for each in results))[:TRIED_IMAGES])
    some = [each for each in results if each.image_id in tried]
    hits = [count_hits(_entries(some, *reading)) for reading in readings] if len(readings) > 1 else [0]
    best = readings[hits.index(max(hits)) if max(hits) > 2 * hits[0] else 0]
    for first, other, ids in zip(readings[0], best, (image_ids, category_ids), strict=True):
        if other is not first and not first.words and len(first.names) == len(ids):
            raise DatasetError(
                f"{path} fits the labels far better with {other.words} than with the ids of {annotations}. "
                "Correct its ids, or add file_name and category_name to each result."
            )
    return _entries(results, *best), [f"The file was read with {each.words}." for each in best if each.words]


def _numberings(
    image_ids: set[str], category_ids: set[str], dataset: Dataset, annotations: Path | None
) -> tuple[list[Numbering], list[Numbering]]:
    """The different ways to read the images' and the classes' ids, COCO's own first."""
    images, classes = [], []
    with suppress(DatasetError, KeyError, TypeError):
        truth = read_json(annotations) if annotations and annotations.is_file() else {}
        images = [Numbering({str(image["id"]): str(image["file_name"]) for image in truth["images"]})]
        names = {str(each["id"]): class_name(each["name"]) for each in truth["categories"]}
        classes = [Numbering({key: name for key, name in names.items() if name in dataset.classes})]
    stems = {sample.path.stem: sample.path.stem for sample in dataset.samples}
    numbers = {stem.lstrip("0") or "0": stem for stem in stems if stem.isdecimal()}
    images.append(Numbering(numbers | stems, "each image_id as the image's file name"))
    for start in (0, 1) if classes or dataset.format == "YOLO" else ():
        places = {str(place): name for place, name in enumerate(dataset.classes, start)}
        classes.append(Numbering(places, f"each category_id as a class's place in the labels, from {start}"))
    return _distinct(images, image_ids), _distinct(classes, category_ids)


def _distinct(numberings: list[Numbering], ids: set[str]) -> list[Numbering]:
    """Cut down to these ids, without those that know none of them or repeat an earlier one."""
    kept: list[Numbering] = []
    for each in numberings:
        names = {key: each.names[key] for key in ids if key in each.names}
        if (names or not each.words) and names not in [other.names for other in kept]:
            kept.append(Numbering(names, each.words))
    return kept if ids else [Numbering({})]


def _entries(results: Sequence[CocoResult], images: Numbering, classes: Numbering) -> list[Entry]:
    rows = defaultdict(list)
    for each in results:
        left, top, width, height = each.bbox
        name = each.category_name or classes.names.get(each.category_id, f"category_id {each.category_id}")
        rows[each.image_id, each.file_name].append(
            (name, each.score, (left, top, left + width, top + height))
        )
    entries = []
    for (key, file_name), own in rows.items():
        place = f"image_id {key}"
        entries.append(Entry(place, file_name or images.names.get(key, place), None, None, gathered(own)))
    return entries
