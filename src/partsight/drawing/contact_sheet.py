"""One picture of a data set's labels, for seeing at a glance whether they sit on the right things."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from partsight._utils.text import counted
from partsight.boxes import areas, centres, sides
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.drawing.boxes import DARK, class_colour, draw_detections, draw_text
from partsight.errors import ImageError
from partsight.images import read_reduced, save_image

Item = TypeVar("Item")

WIDTH = 1600
FRAMES_ACROSS, MOST_FRAMES = 4, 12
CLOSE_UPS_ACROSS, MOST_CLASSES = 10, 100

_MARGIN = 4
_HEADING, _CAPTION = 34, 20  # heights
_GREY = (170, 176, 186)
_MARK = "Partsight contact sheet"


def contact_sheet(dataset: Dataset) -> np.ndarray:
    """Whole frames from across the set, then a row for each class from its smallest object to its largest."""
    frames = _evenly(dataset.samples, MOST_FRAMES)
    rows = [_heading(f"{len(frames)} of {counted(len(dataset), 'image')}", (255, 255, 255))]
    for start in range(0, len(frames), FRAMES_ACROSS):
        rows.append(_row([_frame(dataset, sample) for sample in frames[start : start + FRAMES_ACROSS]]))

    objects = defaultdict(list)
    for sample in dataset.samples:
        for label, area, box in zip(sample.labels.tolist(), areas(sample.boxes), sample.boxes, strict=True):
            objects[label].append((area, sample, box))
    for label in sorted(objects)[:MOST_CLASSES]:
        by_size = sorted(objects[label], key=lambda entry: entry[0])
        title = f"{dataset.classes[label]}: {counted(len(by_size), 'object')}, smallest to largest"
        shown = _evenly(by_size, CLOSE_UPS_ACROSS)
        rows.append(_heading(title, class_colour(label)))
        rows.append(_row([_close_up(dataset, sample, box, label) for _, sample, box in shown]))
    if len(objects) > MOST_CLASSES:
        rows.append(_heading(f"The first {MOST_CLASSES} of {len(objects)} classes are shown.", _GREY))
    return np.concatenate(rows)


def check_sheet_path(path: Path) -> None:
    """Refuse a path that a sheet cannot be saved at, or that holds anything but an earlier sheet."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise ImageError(f"{path}: a contact sheet is a PNG or a JPEG. End its name in .png or .jpg.")
    if path.is_file():
        with path.open("rb") as file:
            if _MARK.encode() in file.read(512):
                return
    if path.exists():
        raise ImageError(f"{path} exists and is not a contact sheet. Choose another name, or remove it.")


def save_contact_sheet(dataset: Dataset, path: Path) -> None:
    check_sheet_path(path)
    save_image(path, contact_sheet(dataset), software=_MARK)


def _evenly(items: Sequence[Item], most: int) -> list[Item]:
    return [
        items[place] for place in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    ]


def _frame(dataset: Dataset, sample: Sample) -> np.ndarray:
    side = WIDTH // FRAMES_ACROSS - 2 * _MARGIN
    scale = side / max(sample.width, sample.height)
    picture = _resized(read_reduced(sample.path, side, dataset.bit_depth), sample.width, sample.height, scale)
    labels = Detections(sample.boxes * scale, np.ones(len(sample.labels)), sample.labels, dataset.classes)
    name = f"{sample.split}: {sample.name}" if sample.split else sample.name
    return _captioned(draw_detections(picture, labels, scores=False), side, [name])


def _close_up(dataset: Dataset, sample: Sample, box: np.ndarray, label: int) -> np.ndarray:
    side = WIDTH // CLOSE_UPS_ACROSS - 2 * _MARGIN
    size, (width, height) = np.array([sample.width, sample.height]), sides(box[None])[0]
    view = np.minimum(max(1.6 * width, 1.6 * height, 32), size)
    corner = (centres(box[None])[0] - view / 2).clip(0, size - view)
    scale = side / view.max()

    rgb = read_reduced(sample.path, max(1, round(scale * size.min())), dataset.bit_depth)
    reduction = np.array(rgb.shape[1::-1]) / size
    (left, top), (right, bottom) = np.floor(corner * reduction), np.ceil((corner + view) * reduction)
    crop = rgb[int(top) : int(bottom), int(left) : int(right)]
    picture = _resized(crop, view[0], view[1], scale)

    zoom = np.array(picture.shape[1::-1]) / crop.shape[1::-1]
    start, end = ((box.reshape(2, 2) * reduction - (left, top)) * zoom).round().astype(int).tolist()
    cv2.rectangle(picture, start, end, DARK, 2)
    cv2.rectangle(picture, start, end, class_colour(label), 1)
    return _captioned(picture, side, [f"{width:.0f} x {height:.0f} px", sample.name])


def _resized(rgb: np.ndarray, width: float, height: float, scale: float) -> np.ndarray:
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if size[0] < rgb.shape[1] else cv2.INTER_CUBIC)


def _captioned(picture: np.ndarray, width: int, lines: list[str]) -> np.ndarray:
    tile = np.full((len(picture) + _CAPTION * len(lines), width, 3), DARK, np.uint8)
    tile[: len(picture), : picture.shape[1]] = picture
    for number, line in enumerate(lines):
        draw_text(tile, line, (0, len(picture) + 2 + _CAPTION * number), size=12, colour=_GREY)
    return tile


def _heading(text: str, colour: tuple[int, int, int]) -> np.ndarray:
    strip = np.full((_HEADING, WIDTH, 3), DARK, np.uint8)
    draw_text(strip, text, (_MARGIN, 6), size=18, colour=colour)
    return strip


def _row(tiles: list[np.ndarray]) -> np.ndarray:
    row = np.full((max(map(len, tiles)) + _MARGIN, WIDTH, 3), DARK, np.uint8)
    for place, tile in enumerate(tiles):
        left = _MARGIN + place * (tile.shape[1] + 2 * _MARGIN)
        row[: len(tile), left : left + tile.shape[1]] = tile
    return row
