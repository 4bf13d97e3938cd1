"""PASCAL VOC: one XML file for each image.

Whole-number corners count pixels from 1 and include both ends, as the VOC development kit has it.
A file with decimal corners, as CVAT writes, is in continuous coordinates.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from lxml import etree

from partsight.data.dataset import Sample
from partsight.data.formats.annotations import (
    Box,
    Labels,
    Record,
    Shape,
    Unreadable,
    around,
    enclose,
    enclose_turned,
)
from partsight.data.formats.parsing import UNPRINTABLE, Element, class_name, flag, number, stated_size

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(path: Path, root: Element) -> Labels:
    size = stated_size(root.findtext("size/width"), root.findtext("size/height")) or stated_size(
        root.findtext("imagesize/ncols"), root.findtext("imagesize/nrows")
    )
    record = Record(path, (root.findtext("filename") or "").strip(), size=size)
    # An object's own <part> elements, such as a person's hands, are not objects.
    objects = list(root.iter("object"))
    corners = (item.findtext(f"bndbox/{tag}") or "" for item in objects for tag in CORNERS)
    counts_pixels = not any(mark in corner for corner in corners for mark in ".,")
    for item in objects:
        place = f"line {item.sourceline}"
        with record.reading(place):
            if not flag(item.findtext("deleted"), "deleted"):
                for shape in _shapes(item, counts_pixels, size):
                    record.add(place, shape)
    if not objects and root.find(".//bndbox") is not None:
        record.faults.append(("", "its boxes are not inside <object> elements. Export it as PASCAL VOC."))
    return Labels("VOC", [record])


def _shapes(item: Element, counts_pixels: bool, size: tuple[float, float] | None) -> list[Shape]:
    name = class_name(item.findtext("name"))
    difficult = flag(item.findtext("difficult"), "difficult")
    degrees = number(_cvat_attribute(item, "rotation") or 0, "rotation")
    if (turned := item.find("robndbox")) is not None:  # roLabelImg
        x, y, width, height, radians = (
            number(turned.findtext(t), t, size) for t in ("cx", "cy", "w", "h", "angle")
        )
        boxes, degrees = [around(x, y, width, height)], math.degrees(radians)
    elif item.find("bndbox") is not None:
        boxes = [_box(element, counts_pixels, size) for element in item.findall("bndbox")]
    elif points := item.findall("polygon/pt"):  # the first, web-based LabelMe, which CVAT still exports
        xs, ys = ([number(point.findtext(axis), axis, size) for point in points] for axis in "xy")
        boxes = [enclose(xs, ys)]
    else:
        raise Unreadable(f"the object {name!r} has no <bndbox>. Draw its box, or remove it.")
    outlined = item.find("polygon") is not None
    return [
        Shape(name, enclose_turned(box, degrees), difficult, enclosing=degrees != 0, outlined=outlined)
        for box in boxes
    ]


def _box(element: Element, counts_pixels: bool, size: tuple[float, float] | None) -> Box:
    x1, y1, x2, y2 = (number(element.findtext(tag), tag, size) for tag in CORNERS)
    # Equal corners are a stray click rather than an object one pixel wide, so they keep no area.
    if not counts_pixels or x1 == x2 or y1 == y2:
        return x1, y1, x2, y2
    return x1 - (x1 < x2), y1 - (y1 < y2), x2 - (x2 < x1), y2 - (y2 < y1)


def _cvat_attribute(item: Element, name: str) -> str | None:
    attributes = item.iterfind("attributes/attribute")
    return next((each.findtext("value") for each in attributes if each.findtext("name") == name), None)


def document(sample: Sample, classes: Sequence[str], image_name: str) -> str:
    root = etree.Element("annotation")
    _add(root, filename=UNPRINTABLE.sub("_", image_name))
    _add(etree.SubElement(root, "size"), width=sample.width, height=sample.height, depth=3)
    for corners, label, difficult in zip(
        _corners(sample.boxes), sample.labels, sample.difficult | sample.crowd, strict=True
    ):
        item = etree.SubElement(root, "object")
        _add(item, name=classes[label], pose="Unspecified", truncated=0, difficult=int(difficult))
        _add(etree.SubElement(item, "bndbox"), **dict(zip(CORNERS, corners, strict=True)))
    return etree.tostring(root, encoding="unicode", pretty_print=True)


def _corners(boxes: np.ndarray) -> list[list[float]]:
    """VOC's whole numbers where they lose nothing, and otherwise decimals."""
    whole = boxes.round()
    if np.allclose(boxes, whole, rtol=0, atol=0.005) and (whole[:, 2:] - whole[:, :2] > 1).all():
        return (whole.astype(int) + np.array([1, 1, 0, 0])).tolist()
    return boxes.astype(float).round(3).tolist()


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        etree.SubElement(parent, tag).text = str(value)
