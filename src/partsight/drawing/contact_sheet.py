"""One picture of a data set's labels, for seeing at a glance whether they sit on the right things."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from partsight._utils.guard import Kind, guard_outputs
from partsight._utils.text import counted
from partsight.boxes import areas, centres, sides
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.drawing.boxes import DARK, class_colour, draw_detections
from partsight.drawing.sheets import Panel, fitted, heading, panel_width, sheet
from partsight.images import read_reduced, save_image

Item = TypeVar("Item")

WIDTH = 1600
FRAMES_ACROSS, MOST_FRAMES = 4, 12
CLOSE_UPS_ACROSS, MOST_CLASSES = 10, 100

_MARK = "Partsight contact sheet"


def contact_sheet(dataset: Dataset) -> np.ndarray:
    """Whole frames from across the set, then a row for each class from its smallest object to its largest."""
    dataset = dataset.with_samples([sample.with_objects(~sample.ignored) for sample in dataset.samples])
    frames = [_frame(dataset, sample) for sample in _evenly(dataset.samples, MOST_FRAMES)]
    remark = f"{len(frames)} of {counted(len(dataset), 'image')}"
    parts = [sheet("Labels", remark, frames, FRAMES_ACROSS, WIDTH)]

    objects = defaultdict(list)
    for sample in dataset.samples:
        for label, area, box in zip(sample.labels.tolist(), areas(sample.boxes), sample.boxes, strict=True):
            objects[label].append((area, sample, box))
    for label in sorted(objects)[:MOST_CLASSES]:
        by_size = sorted(objects[label], key=lambda entry: entry[0])
        remark = f"{counted(len(by_size), 'object')}, smallest to largest"
        chosen = _evenly(by_size, CLOSE_UPS_ACROSS)
        shown = [_close_up(dataset, sample, box, label) for _, sample, box in chosen]
        parts.append(sheet(dataset.classes[label], remark, shown, CLOSE_UPS_ACROSS, WIDTH))
    if len(objects) > MOST_CLASSES:
        parts.append(heading(WIDTH, f"The first {MOST_CLASSES} of {len(objects)} classes are shown.", ""))
    return np.concatenate(parts)


def _is_sheet(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK.encode() in file.read(512)


SHEET = Kind("a contact sheet", _is_sheet, suffixes=(".png", ".jpg", ".jpeg"))


def save_contact_sheet(dataset: Dataset, path: Path) -> None:
    guard_outputs((path, SHEET))
    save_image(path, contact_sheet(dataset), software=_MARK)


def _evenly(items: Sequence[Item], most: int) -> list[Item]:
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places]


def _frame(dataset: Dataset, sample: Sample) -> Panel:
    side = panel_width(WIDTH, FRAMES_ACROSS)
    picture = fitted(read_reduced(sample.path, side, dataset.bit_depth), side, side)
    boxes = sample.boxes * side / max(sample.width, sample.height)
    labels = Detections(boxes, np.ones(len(sample.labels)), sample.labels, dataset.classes)
    return Panel(draw_detections(picture, labels, scores=False), sample.name, sample.split or "")


def _close_up(dataset: Dataset, sample: Sample, box: np.ndarray, label: int) -> Panel:
    side = panel_width(WIDTH, CLOSE_UPS_ACROSS)
    size, (width, height) = np.array([sample.width, sample.height]), sides(box[None])[0]
    view = np.minimum(max(1.6 * width, 1.6 * height, 32), size)
    corner = (centres(box[None])[0] - view / 2).clip(0, size - view)
    scale = side / view.max()

    rgb = read_reduced(sample.path, max(1, round(scale * size.min())), dataset.bit_depth)
    reduction = np.array(rgb.shape[1::-1]) / size
    (left, top), (right, bottom) = np.floor(corner * reduction), np.ceil((corner + view) * reduction)
    crop = rgb[int(top) : int(bottom), int(left) : int(right)]
    picture = fitted(crop, side, side)

    zoom = np.array(picture.shape[1::-1]) / crop.shape[1::-1]
    start, end = ((box.reshape(2, 2) * reduction - (left, top)) * zoom).round().astype(int).tolist()
    cv2.rectangle(picture, start, end, DARK, 2)
    cv2.rectangle(picture, start, end, class_colour(label), 1)
    return Panel(picture, f"{width:.0f} x {height:.0f} px", sample.name)
