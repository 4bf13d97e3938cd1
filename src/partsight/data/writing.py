"""Writing a data set in another format."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np
import yaml

from partsight._utils.files import atomic_write
from partsight._utils.guard import NEW_FOLDER, guard_outputs
from partsight._utils.text import counted
from partsight.boxes import areas
from partsight.data.dataset import Dataset, Sample
from partsight.data.formats import coco, labelme, voc, yolo
from partsight.data.formats.parsing import UNPRINTABLE
from partsight.data.reading.image_matching import fold
from partsight.data.split_names import SPLITS
from partsight.errors import DatasetError

Format = Literal["voc", "yolo", "coco", "labelme"]
Named = Sequence[tuple[PurePosixPath, Sample]]
Files = Iterator[tuple[str, str | Path]]  # a path in the output, with its text or the image to copy

NOT_ON_WINDOWS = re.compile(r'[<>:"|?*\\]')
# Windows' devices, and the names by which a label file would pass for a list of classes.
RESERVED_STEMS = re.compile(r"con|prn|aux|nul|(com|lpt)\d|classes|labels|names|class_names", re.IGNORECASE)
NO_SPLIT = "default"  # as CVAT calls it


def write_dataset(dataset: Dataset, out: Path, format: Format, *, copy_images: bool = True) -> list[str]:
    """Write a new folder, whole or not at all, and say what the format could not hold.

    Without `copy_images`, it holds only label files, named after the images, for a labelling tool.
    """
    if format not in WHOLE_SETS:
        raise DatasetError(f"{format!r} is not a format that can be written. Choose from {list(WHOLE_SETS)}.")
    if unknown := next((s for s in dataset.samples if s.truth == "faulty" and not s.labelled), None):
        raise DatasetError(
            f"{unknown.path} is faulty but has no boxes, and would read back as good. Label it."
        )
    out = Path(out)
    guard_outputs((out, NEW_FOLDER), inputs={sample.path.parent for sample in dataset.samples if copy_images})
    if copy_images:
        named = list(zip(_flat_names(dataset.samples), dataset.samples, strict=True))
        files = WHOLE_SETS[format](named, dataset.classes)
    else:
        files = _labels_alone(dataset, out.resolve(), format)
    with atomic_write(out) as draft:
        draft.mkdir()
        for name, content in files:
            target = draft / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                raise DatasetError(f"Two images would share the label file {out / name}. Rename one of them.")
            if isinstance(content, Path):
                shutil.copyfile(content, target)
            else:
                target.write_text(content, encoding="utf-8", newline="\n")
    return _losses(dataset, format, copy_images)


def _voc_set(named: Named, classes: Sequence[str]) -> Files:
    for name, sample in named:
        yield f"JPEGImages/{name}", sample.path
        yield f"Annotations/{name.stem}.xml", voc.document(sample, classes, name.name)
    lists = _by_split(named)
    if "train" in lists and "val" in lists:
        lists["trainval"] = [*lists["train"], *lists["val"]]
    for split, members in lists.items():
        yield f"ImageSets/Main/{split}.txt", "".join(f"{name.stem}\n" for name, _ in members)


def _yolo_set(named: Named, classes: Sequence[str]) -> Files:
    splits = _by_split(named)
    for split, members in splits.items():
        for name, sample in members:
            yield f"images/{split}/{name}", sample.path
            yield f"labels/{split}/{name.stem}.txt", yolo.document(sample)
    training = [f"images/{split}" for split in ("train", NO_SPLIT) if split in splits]
    # Ultralytics insists on both entries, so without a validation split, val repeats train.
    paths: dict[str, str | list[str]] = {}
    if training:
        paths["train"] = paths["val"] = training[0] if len(training) == 1 else training
    paths |= {split: f"images/{split}" for split in ("val", "test") if split in splits}
    description = {**paths, "names": dict(enumerate(classes))}
    yield "data.yaml", yaml.safe_dump(description, allow_unicode=True, sort_keys=False)


def _coco_set(named: Named, classes: Sequence[str]) -> Files:
    for split, members in _by_split(named).items():
        yield from ((f"images/{split}/{name}", sample.path) for name, sample in members)
        images = [(name.name, sample) for name, sample in members]
        yield f"annotations/instances_{split}.json", coco.document(images, classes)


def _labelme_set(named: Named, classes: Sequence[str]) -> Files:
    for split, members in _by_split(named).items():
        for name, sample in members:
            yield f"{split}/{name}", sample.path
            yield f"{split}/{name.stem}.json", labelme.document(sample, classes, name.name)


WHOLE_SETS: dict[str, Callable[[Named, Sequence[str]], Files]] = {
    "voc": _voc_set,
    "yolo": _yolo_set,
    "coco": _coco_set,
    "labelme": _labelme_set,
}


def _labels_alone(dataset: Dataset, out: Path, format: Format) -> Files:
    names = [_inside(sample.name) for sample in dataset.samples]
    if format == "coco":
        images = zip(map(str, names), dataset.samples, strict=True)
        yield "annotations.json", coco.document(images, dataset.classes)
        return
    stems = Counter(fold(str(name.with_suffix(""))) for name in names)
    for name, sample in zip(names, dataset.samples, strict=True):
        # Beside a.png, the labels of a.jpg go in a.jpg.xml.
        taken = stems[fold(str(name.with_suffix("")))] > 1 or RESERVED_STEMS.fullmatch(name.stem)
        stem = name if taken else name.with_suffix("")
        if format == "voc":
            yield f"{stem}.xml", voc.document(sample, dataset.classes, name.name)
        elif format == "yolo":
            yield f"{stem}.txt", yolo.document(sample)
        else:
            route = _route(out / name.parent, sample.path)
            yield f"{stem}.json", labelme.document(sample, dataset.classes, route)
    if format == "yolo":  # LabelImg looks for the classes beside each label file
        for folder in sorted({name.parent for name in names} | {PurePosixPath()}):
            yield str(folder / "classes.txt"), yolo.class_list(dataset.classes)


def _route(folder: Path, image: Path) -> str:
    image = image.parent.resolve() / image.name
    same_drive = image.drive.lower() == folder.drive.lower()
    return (Path(os.path.relpath(image, folder)) if same_drive else image).as_posix()


def _by_split(named: Named) -> dict[str, Named]:
    groups = {split: [each for each in named if each[1].split == split] for split in (*SPLITS, None)}
    return {split or NO_SPLIT: members for split, members in groups.items() if members}


def _inside(name: str) -> PurePosixPath:
    """A relative path that cannot leave the folder that it is joined to, on any system."""
    parts = [part.replace(":", "_") for part in re.split(r"[/\\]", name) if part.strip(". ")]
    return PurePosixPath(*parts or ["image"])


def _flat_names(samples: Sequence[Sample]) -> list[PurePosixPath]:
    """File names that are legal everywhere, and whose stems differ even where case is ignored."""
    names, taken = [], set()
    copies: Counter[str] = Counter()
    for sample in samples:
        wanted = "_".join(_inside(sample.name).with_suffix("").parts)
        wanted = NOT_ON_WINDOWS.sub("_", UNPRINTABLE.sub("_", wanted)).strip().lstrip(".") or "image"
        stem = wanted
        while fold(stem) in taken or RESERVED_STEMS.fullmatch(stem):
            copies[fold(wanted)] += 1
            stem = f"{wanted}_{copies[fold(wanted)] + 1}"
        taken.add(fold(stem))
        names.append(PurePosixPath(stem + sample.path.suffix))
    return names


def _losses(dataset: Dataset, format: Format, whole_set: bool) -> list[str]:
    samples = dataset.samples
    title = {"labelme": "LabelMe"}.get(format, format.upper())
    difficult = sum(int(sample.difficult.sum()) for sample in samples)
    crowds = sum(int(sample.crowd.sum()) for sample in samples)
    masks = sum(int((~np.isclose(each.areas, areas(each.boxes), rtol=0.01)).sum()) for each in samples)
    unused = [name for name, count in zip(dataset.classes, dataset.class_counts(), strict=True) if not count]
    splits = {sample.split for sample in samples}
    losses = []
    if dataset.outlines:
        losses.append(
            "Only upright boxes are written: the outlines, turns or key points of "
            f"{counted(dataset.outlines, 'object')} are lost."
        )
    if difficult and format == "yolo":
        losses.append(f"YOLO has no difficult flag: {difficult} difficult objects became ordinary ones.")
    if difficult and format == "coco":
        losses.append(
            f"COCO has no difficult flag: {difficult} objects keep it as an attribute that most tools ignore."
        )
    if crowds and format != "coco":
        fate = "were left out" if format == "yolo" else "became difficult objects"
        losses.append(f"{title} has no crowd regions: {crowds} {fate}.")
    if masks and format != "coco":
        losses.append(f"{title} has no mask areas: {masks} objects now count by the area of their box.")
    if whole_set and unused and format in ("voc", "labelme"):
        losses.append(f"{title} has no class list, so classes without objects are lost: {', '.join(unused)}.")
    if whole_set and format == "yolo" and splits & {"train", None}:
        if "val" not in splits:
            losses.append("There is no validation split, so data.yaml gives the training images as val too.")
        if None in splits and "val" in splits:
            losses.append("data.yaml has no place for images without a split, so it gives them as train.")
    if not whole_set and splits - {None}:
        losses.append("Label files alone do not hold the splits.")
    return losses
