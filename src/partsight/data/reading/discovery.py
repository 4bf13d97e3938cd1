"""Recognising the label files among all the files, and their format."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from partsight._utils.folders import files_in
from partsight.data.formats import coco, cvat, labelme, masks, voc, yolo
from partsight.data.formats.annotations import Labels, Record, Unreadable
from partsight.data.formats.class_lists import YAML_SUFFIXES, ClassList, agreed_list, may_list_classes
from partsight.data.formats.parsing import read_json, read_lines, read_text, read_xml
from partsight.data.formats.unread import ARCHIVES, EXPORT, SUSPECTS, unread_format
from partsight.data.reading.image_matching import ImageIndex
from partsight.data.reading.layout import IMAGE_FOLDERS, LABEL_FOLDERS, Layout
from partsight.data.reading.mask_sets import add_painted_objects, read_masks
from partsight.data.reading.several_sets import several_sets
from partsight.data.split_names import split_named
from partsight.errors import DatasetError

SUFFIXES = {"VOC": ".xml", "CVAT": ".xml", "COCO": ".json", "LabelMe": ".json", "YOLO": ".txt"}
TRIED_FOLDERS = 8  # in which a mask is looked for, to be named in a message
FOREIGN = "it is named after an image, but holds no labels of a known format. Export it again."


def find_labels(layout: Layout, index: ImageIndex) -> Labels:
    """Read the one set of labels that the source holds."""
    found, damaged, foreign = _read_documents([] if layout.chosen_list else layout.label_files, index)
    sets = {name: {each.file for each in found[name].records} for name in found if found[name].records}
    sets = {name: files for name, files in sets.items() if layout.source in files} or sets
    if texts := _yolo_files(layout, index, alone=not (sets or damaged or layout.masks)):
        sets["YOLO"] = set(texts)
    if len(sets) > 1:
        raise several_sets(layout, sets)
    if texts:
        return _read_yolo(layout, texts)
    if not sets and layout.masks:
        return read_masks(layout, index)
    if not sets and not damaged and not foreign:
        raise _no_labels(layout)
    if not sets:
        return Labels("unknown", damaged + foreign)
    labels = found[next(iter(sets))]
    if labels.format in ("VOC", "LabelMe"):
        damaged = [_good_if_empty(record, index) for record in damaged] + foreign
    labels.records += [record for record in damaged if record.file.suffix.lower() == SUFFIXES[labels.format]]
    if labels.format == "VOC":
        add_painted_objects(layout, labels)
        _add_voc_tags(layout, labels)
    _refuse_several_years(layout, labels)
    return labels


def _no_labels(layout: Layout) -> DatasetError:
    if unread := next(unread_files(layout.context), None):
        return DatasetError(": ".join(map(str, unread)))
    if archives := [path for path in layout.context if path.suffix.lower() in ARCHIVES]:
        return DatasetError(
            f"{layout.source} holds no labels, but it holds {archives[0].name}. Unpack it first."
        )
    pictures = {path.parent: path for path in layout.images if path.suffix.lower() == ".png"}
    if file := next((path for path in layout.context if path.suffix.lower() in SUSPECTS), None):
        hint = f"{layout.shown(file)} is in none of them. {EXPORT}"
    elif mask := next(filter(masks.is_mask, islice(pictures.values(), TRIED_FOLDERS)), None):
        hint = f"If {layout.shown(mask)} is a mask, name it as images/a.jpg and masks/a.png are."
    else:
        hint = "Give the folder that holds both the images and their labels."
    return DatasetError(
        f"{layout.source} holds no labels in a format that can be read: VOC or CVAT XML, COCO or LabelMe "
        f"JSON, YOLO text, or masks. {hint} Pieces without labels are given as --good or --bad."
    )


def unread_files(files: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """The files that hold labels in a format that is not read, each with what to say of it."""
    return ((path, problem) for path in files if (problem := unread_format(path)))


def _add_voc_tags(layout: Layout, labels: Labels) -> None:
    """ImageSets/Main/CLASS_SPLIT.txt has "a 1" where image a shows the class, and is where CVAT puts tags."""
    empty = {record.file.stem: record for record in labels.records if not record.shapes}
    for path in layout.context if empty else ():
        if path.parent.name == "Main" and "_" in path.stem and path.suffix == ".txt":
            with suppress(Unreadable):
                for stem, _, shown in (line.rpartition(" ") for _, line in read_lines(path)):
                    name = path.stem.rpartition("_")[0]
                    if shown == "1" and stem.strip() in empty and name != "background":
                        empty[stem.strip()].tag(layout.shown(path), name)


def every_record(files: list[Path], index: ImageIndex) -> list[Record]:
    """All that these files say or, being damaged, might say, however many sets they make up."""
    found, damaged, _ = _read_documents(files, index)
    texts = (path for path in files if path.suffix.lower() == ".txt" and index.shares_stem(path))
    return [
        *(record for labels in found.values() for record in labels.records),
        *(_good_if_empty(record, index) for record in damaged),
        *(yolo.read(path, None) for path in texts if yolo.holds_rows(path, least_values=3)),
    ]


def _read_documents(
    files: list[Path], index: ImageIndex
) -> tuple[dict[str, Labels], list[Record], list[Record]]:
    """The labels in XML and JSON by format, the damaged files, and the foreign ones named after images."""
    found: dict[str, Labels] = {}
    damaged, foreign = [], []  # these matter only among label files of their own kind
    for path in _documents(files):
        try:
            if labels := _read_document(path):
                whole = found.setdefault(labels.format, Labels(labels.format, []))
                whole.records += labels.records
                whole.classes += labels.classes
            elif index.shares_stem(path):
                foreign.append(Record(path, faults=[("", unread_format(path) or FOREIGN)]))
        except Unreadable as fault:
            damaged.append(Record(path, faults=[("", str(fault))]))
    return found, damaged, foreign


def _good_if_empty(record: Record, index: ImageIndex) -> Record:
    with suppress(Unreadable):
        if index.shares_stem(record.file) and not read_text(record.file).strip():
            notes = [("", "empty XML or JSON files taken as images without objects")]
            return Record(record.file, in_fractions=True, notes=notes)
    return record


def _documents(files: list[Path]) -> list[Path]:
    documents = [path for path in files if path.suffix.lower() in (".xml", ".json")]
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
    """The text files that are labels. Neither notes nor a table of numbers make a second set of labels."""

    def is_label_file(path: Path) -> bool:
        if may_list_classes(path):  # unless it is for an image that is called classes.jpg
            return index.shares_stem(path) and (yolo.holds_rows(path) or not path.stat().st_size)
        in_image_sets = "imagesets" in (path.parent.name.lower(), path.parent.parent.name.lower())
        return not in_image_sets and (
            index.shares_stem(path) or (yolo.holds_rows(path) and not unread_format(path))
        )

    labels = [path for path in layout.label_files if path.suffix.lower() == ".txt" and is_label_file(path)]
    paired = list(filter(index.shares_stem, labels))
    if not alone and not any(map(yolo.holds_rows, paired)):
        return []
    if paired and all(path.parent != layout.root for path in paired):
        return [path for path in labels if path.parent != layout.root]
    return labels


def _read_yolo(layout: Layout, files: list[Path]) -> Labels:
    label_files = set(files)

    def list_among(paths: Sequence[Path]) -> ClassList | None:
        return agreed_list(path for path in paths if path not in label_files)

    @cache
    def nearest_list(folder: Path, only_yaml: bool) -> ClassList | None:
        here = [path for path in files_in(folder) if not only_yaml or path.suffix.lower() in YAML_SUFFIXES]
        if found := list_among(here):
            return found
        if folder == layout.root and not only_yaml and (found := list_among(layout.context)):
            return found
        # The list of a whole set also serves its train/ or labels/ folder, given alone.
        inside = folder != layout.root and folder.is_relative_to(layout.root)
        part_of_set = folder.name.lower() in {"obj", *LABEL_FOLDERS, *IMAGE_FOLDERS} or split_named(
            folder.name
        )
        return nearest_list(folder.parent, only_yaml) if inside or part_of_set else None

    @cache
    def list_for(folder: Path) -> ClassList | None:
        # A data.yaml speaks for all that is below it, so a nearer list must not contradict it.
        nearest = nearest_list(folder, only_yaml=False), nearest_list(folder, only_yaml=True)
        return agreed_list(dict.fromkeys(each.file for each in nearest if each))

    chosen = agreed_list([layout.chosen_list]) if layout.chosen_list else None
    lists = [chosen or list_for(path.parent) for path in files]
    tracked = yolo.has_track_ids(files)
    records = [yolo.read(path, classes, tracked) for path, classes in zip(files, lists, strict=True)]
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
