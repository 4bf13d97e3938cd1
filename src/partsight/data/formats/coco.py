"""COCO: one JSON file for many images, with boxes as left, top, width and height in pixels."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from partsight.data.dataset import Sample
from partsight.data.formats import rle
from partsight.data.formats.annotations import (
    BACKGROUND,
    Box,
    Labels,
    Record,
    Shape,
    Unreadable,
    enclose,
    enclose_turned,
)
from partsight.data.formats.parsing import as_dict, as_list, class_name, flag, number, shown, stated_size
from partsight.data.split_names import split_mentioned

# COCO ships these beside instances_*.json, for the same images.
OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")


def read(path: Path, document: dict[str, Any]) -> Labels:
    categories = [as_dict(each, "a category") for each in as_list(document.get("categories"), "categories")]
    names: dict[str, str] = {}
    for category in categories:
        key, name = _key(category.get("id")), class_name(category.get("name"))
        if names.setdefault(key, name) != name:
            raise Unreadable(f"the category id {key} is both {names[key]!r} and {name!r}. Renumber one.")

    records: list[Record] = []
    by_id: dict[str, Record] = {}
    for index, each in enumerate(as_list(document["images"], "images")):
        records.append(entry := Record(path, listed=True, split=split_mentioned(path.stem)))
        with entry.reading(f"images[{index}]"):
            _read_image(as_dict(each, "the image"), entry, by_id)

    strays = Record(path, listed=True)
    annotations = as_list(document["annotations"], "annotations")
    only_masks = all(isinstance(each, dict) and _is_rle(each) and each.get("iscrowd") for each in annotations)
    for index, each in enumerate(annotations):
        place = f"annotations[{index}]"
        with strays.reading(place):
            annotation = as_dict(each, "the annotation")
            if (record := by_id.get(key := _key(annotation.get("image_id")))) is None:
                raise Unreadable(f"no image has the id {key}. Add the image, or remove the annotation.")
            with record.reading(place):
                record.add(place, _shape(annotation, names, record.size, only_masks))

    used = {shape.name for record in records for _, shape in record.shapes}
    classes = _classes(categories, used)
    return Labels("COCO", [*records, *([strays] if strays.faults else [])], classes)


def _read_image(image: dict[str, Any], record: Record, by_id: dict[str, Record]) -> None:
    file_name = image.get("file_name") or image.get("coco_url")
    record.image = file_name if isinstance(file_name, str) else ""
    record.size = stated_size(image.get("width"), image.get("height"))
    key = _key(image.get("id"))
    if (first := by_id.setdefault(key, record)) is not record:
        # The id's annotations may be for either, so neither can be used.
        message = f"{first.image} and {record.image} share the image id {key}. Renumber one."
        first.faults.append(("", message))
        raise Unreadable(message)
    if not record.image:
        raise Unreadable(f"the image with id {key} has no file_name. Add it.")


def _key(identifier: object) -> str:
    """An id as text, since scripts mix 7, 7.0 and "7"."""
    if not isinstance(identifier, str | int | float):
        raise Unreadable(f"an id is {'missing' if identifier is None else shown(identifier)}. Give a number.")
    return str(identifier).strip().removesuffix(".0")


def _classes(categories: list[dict[str, Any]], used: set[str]) -> list[str]:
    """The names in the order of their ids, less the placeholders that Roboflow and LabelMe put first."""
    parents = {
        str(each.get("supercategory")) for each in categories if each.get("supercategory") != each["name"]
    }
    placeholders = (parents | set(BACKGROUND)) - used
    by_id = sorted(categories, key=lambda each: _key(each["id"]).zfill(20))
    return [
        class_name(each["name"])
        for each in by_id
        if _key(each["id"]) != "0" or each["name"] not in placeholders
    ]


def _shape(
    annotation: dict[str, Any], names: dict[str, str], size: tuple[float, float] | None, only_masks: bool
) -> Shape:
    if "segments_info" in annotation:
        raise Unreadable("this is COCO's panoptic format, which is not read. Export COCO's instances.")
    if (key := _key(annotation.get("category_id"))) not in names:
        raise Unreadable(f"the category_id {key} is not among the categories {shown(list(names))}. Add it.")
    attributes = annotation.get("attributes")  # CVAT's addition
    attributes = attributes if isinstance(attributes, dict) else {}
    degrees = number(attributes.get("rotation") or 0, "rotation")
    area = number(annotation.get("area") or 0, "area")
    # CVAT and Datumaro, which add attributes, set iscrowd on every painted object just to say "RLE".
    painted = _is_rle(annotation) and (only_masks or "attributes" in annotation)
    crowd = attributes.get("is_crowd", attributes.get("iscrowd")) if painted else annotation.get("iscrowd")
    return Shape(
        names[key],
        enclose_turned(_box(annotation, size), degrees),
        difficult=flag(attributes.get("difficult"), "difficult"),
        crowd=flag(crowd, "iscrowd"),
        area=area if area > 0 else None,
        enclosing=degrees != 0,
        outlined=bool(annotation.get("segmentation") or annotation.get("keypoints")),
    )


def _is_rle(annotation: dict[str, Any]) -> bool:
    return isinstance(mask := annotation.get("segmentation"), dict) and "counts" in mask


def _box(annotation: dict[str, Any], size: tuple[float, float] | None) -> Box:
    bbox, polygons = annotation.get("bbox"), annotation.get("segmentation")
    missing = bbox in (None, [], [0, 0, 0, 0])
    if missing and _is_rle(annotation):
        return rle.box_of(annotation["segmentation"])
    if missing and polygons and isinstance(polygons, list):
        values = [number(value, "a point") for each in polygons for value in as_list(each, "a polygon")]
        return enclose(values[::2], values[1::2])
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise Unreadable(f"bbox is {shown(bbox)}. Make it [left, top, width, height].")
    left, top, width, height = (number(value, "a bbox value", size) for value in bbox)
    if annotation.get("bbox_mode") == 0:  # Detectron2's XYXY_ABS
        return left, top, width, height
    return left, top, left + width, top + height


def document(named_samples: Iterable[tuple[str, Sample]], classes: Sequence[str]) -> str:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (name, sample) in enumerate(named_samples, start=1):
        images.append({"id": image_id, "file_name": name, "width": sample.width, "height": sample.height})
        for row, (left, top, right, bottom) in enumerate(sample.boxes.tolist()):
            annotation = {
                "id": len(annotations) + 1,
                "image_id": image_id,
                "category_id": int(sample.labels[row]) + 1,
                "bbox": [round(value, 3) for value in (left, top, right - left, bottom - top)],
                "area": round(float(sample.areas[row]), 3),
                "iscrowd": int(sample.crowd[row]),
                "segmentation": [],
            }
            annotations.append(
                annotation | ({"attributes": {"difficult": True}} if sample.difficult[row] else {})
            )
    categories = [{"id": key, "name": name, "supercategory": ""} for key, name in enumerate(classes, start=1)]
    # Escaped to ASCII, because pycocotools opens the file in the system's own encoding.
    return json.dumps(
        {"info": {}, "licenses": [], "categories": categories, "images": images, "annotations": annotations}
    )
