"""Recognising the label files among all the files, and their format."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from partsight.data.formats import coco, cvat, labelme, voc, yolo
from partsight.data.formats.class_lists import ClassList, agreed_list, may_list_classes
from partsight.data.formats.parsing import read_json, read_xml
from partsight.data.formats.records import Labels, Record, Unreadable
from partsight.data.layout import IMAGE_FOLDERS, LABEL_FOLDERS, Layout, files_in
from partsight.data.pairing import ImageIndex
from partsight.data.split_names import split_mentioned
from partsight.errors import DatasetError

SUFFIXES = {"VOC": ".xml", "CVAT": ".xml", "COCO": ".json", "LabelMe": ".json", "YOLO": ".txt"}


def find_labels(layout: Layout, index: ImageIndex) -> Labels:
    """Read the one set of labels that the source holds."""
    found: dict[str, Labels] = {}
    doubtful: list[Record] = []  # damaged or foreign files, which matter only among others of their kind
    for path in [] if layout.chosen_list else _documents(layout.label_files):
        record = Record(path)
        with record.reading():
            if labels := _read_document(path):
                whole = found.setdefault(labels.format, Labels(labels.format, []))
                whole.records += labels.records
                whole.classes += labels.classes
            elif index.shares_stem(path):
                raise Unreadable("it is named after an image, but holds no labels of a known format.")
        if record.faults:
            doubtful.append(record)

    texts = _yolo_files(layout, index, alone=not found and not doubtful)
    sets = {
        name: {record.file for record in labels.records} for name, labels in found.items() if labels.records
    }
    if texts:
        sets["YOLO"] = set(texts)
    if len(sets) > 1:
        raise several_sets(layout, sets)
    if texts:
        return _read_yolo(layout, texts)
    if not sets and not doubtful:
        raise DatasetError(
            f"{layout.source} holds no labels in a format that can be read: VOC or CVAT XML, COCO or "
            "LabelMe JSON, or YOLO text. Give the folder that holds both the images and their labels."
        )
    if not sets:
        return Labels("unknown", doubtful)
    labels = found[next(iter(sets))]
    labels.records += [record for record in doubtful if record.file.suffix.lower() == SUFFIXES[labels.format]]
    _refuse_several_years(layout, labels)
    return labels


def _documents(files: list[Path]) -> list[Path]:
    documents = [path for path in files if path.suffix.lower() != ".txt"]
    with_instances = {path.parent for path in documents if path.name.startswith("instances_")}
    return [
        path
        for path in documents
        if not (path.parent in with_instances and path.name.startswith(coco.OTHER_TASKS))
    ]


def _read_document(path: Path) -> Labels | None:
    if path.suffix.lower() == ".xml":
        root = read_xml(path)
        reader = {"annotation": voc.read, "annotations": cvat.read}.get(root.tag)
        return reader(path, root) if reader else None
    document = read_json(path)
    if not isinstance(document, dict):
        return None
    if "shapes" in document:
        return labelme.read(path, document)
    return coco.read(path, document) if {"images", "annotations"} <= document.keys() else None


def _yolo_files(layout: Layout, index: ImageIndex, *, alone: bool) -> list[Path]:
    """The text files that are labels. Notes named after images do not make a second set of labels."""
    texts = [
        path
        for path in layout.label_files
        if path.suffix.lower() == ".txt"
        and not may_list_classes(path)
        and "imagesets" not in (path.parent.name.lower(), path.parent.parent.name.lower())
    ]
    labels = [path for path in texts if index.shares_stem(path) or yolo.holds_rows(path)]
    return labels if alone or any(map(yolo.holds_rows, labels)) else []


def _read_yolo(layout: Layout, files: list[Path]) -> Labels:
    @cache
    def nearest_list(folder: Path) -> ClassList | None:
        if found := agreed_list(files_in(folder)):
            return found
        # The list of a whole set also serves its train/ or labels/ folder, given alone.
        inside = folder != layout.root and folder.is_relative_to(layout.root)
        name = folder.name.lower()
        part_of_set = name in LABEL_FOLDERS | IMAGE_FOLDERS | {"obj"} or split_mentioned(name)
        return nearest_list(folder.parent) if inside or part_of_set else None

    @cache
    def any_list() -> ClassList | None:
        return agreed_list(layout.context)

    chosen = agreed_list([layout.chosen_list]) if layout.chosen_list else None
    lists = [chosen or nearest_list(path.parent) or any_list() for path in files]
    records = [yolo.read(path, classes) for path, classes in zip(files, lists, strict=True)]
    classes = [name for each in dict.fromkeys(lists) if each for name in each.names.values()]
    if not classes:
        numbers = {int(shape.name) for record in records for _, shape in record.shapes}
        classes = [str(number) for number in range(max(numbers, default=-1) + 1)]
        for record in records:
            record.notes.append(("", "label files with no classes.txt or data.yaml, so classes are numbers"))
    return Labels("YOLO", records, classes)


def _refuse_several_years(layout: Layout, labels: Labels) -> None:
    years: dict[str, set[Path]] = defaultdict(set)
    for record in labels.records:
        if re.fullmatch(r"VOC\d{4}", year := record.file.parent.parent.name):
            years[year].add(record.file)
    if len(years) > 1:
        raise several_sets(layout, years)


def several_sets(layout: Layout, sets: Mapping[str, Collection[Path]]) -> DatasetError:
    """A refusal that gives, for each set of label files, a path that selects it."""
    lines = []
    for name, files in sets.items():
        others = [path for other in sets if other != name for path in sets[other]]
        choices = _choices(layout, sorted(files), {folder for path in others for folder in path.parents})
        lines += [f"  {choice}  ({name})" for choice in choices]
    return DatasetError(
        "\n".join([f"{layout.source} holds several sets of labels. Give one of these:", *lines])
    )


def _choices(layout: Layout, files: Sequence[Path], shared: set[Path]) -> list[str]:
    """The widest folders that hold these files and none of another set."""
    widest: dict[Path, list[Path]] = defaultdict(list)
    for path in files:
        widest[
            next((folder for folder in reversed(path.parents) if folder not in shared), path.parent)
        ].append(path)
    choices = []
    for folder, held in widest.items():
        lists = [
            path for path in layout.context if may_list_classes(path) and folder.is_relative_to(path.parent)
        ]
        if folder not in shared:
            choices.append(str(folder))
        elif held[0].suffix.lower() == ".txt" and lists:
            choices.append(str(lists[-1]))
        elif len(held) == 1 or all(split_mentioned(path.stem) for path in held):
            choices += map(str, held)
        else:
            choices.append(
                f"{folder}{os.sep}*{held[0].suffix}, moved to a folder of their own, with --images"
            )
    return choices
