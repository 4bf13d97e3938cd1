"""Masks: pictures that are black wherever there is no object. Each connected region becomes a box."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL.PngImagePlugin import PngImageFile

from partsight.data.formats.annotations import BACKGROUND, IGNORED, Record, Shape, Unreadable
from partsight.data.formats.limits import MAX_OBJECTS
from partsight.data.formats.parsing import class_name, read_lines
from partsight.errors import ImageError
from partsight.images import probe

MOST_LEVELS = 32  # in a mask that numbers its classes or objects; more come from soft edges or JPEG
LABEL_MAP_ROW = re.compile(r"([^#].*?): *(\d{1,3}), *(\d{1,3}), *(\d{1,3}) *(:.*)?")


def read(path: Path, name: str) -> Record:
    """Everything that the mask marks, as objects of one class."""
    record = Record(path, is_mask=True)
    with record.reading():
        pixels = _with_palette_undone(_pixels(path), path)
        record.size = pixels.shape[1], pixels.shape[0]
        for shape in _regions(_foreground(pixels, path), class_name(name)):
            record.add("", shape)
    return record


def read_classes(path: Path, instances: Path | None, colours: Mapping[int, str]) -> Record:
    """VOC's kind of mask, in which a colour is a class. `instances` colours each object differently."""
    record = Record(path, is_mask=True)
    with record.reading():
        classes = _colours(_pixels(path))
        objects = _colours(_pixels(instances)) if instances else None
        record.size = classes.shape[1], classes.shape[0]
        if objects is not None and objects.shape != classes.shape:
            raise Unreadable(f"{instances} has another size. Export the labels again.")
        for colour in np.unique(classes).tolist():
            if colour and colour not in colours:
                raise Unreadable(
                    f"the colour #{colour:06x} is in no list of classes. Add it to labelmap.txt."
                )
            if colours.get(colour, "background") not in ("background", *BACKGROUND):
                for shape in _regions(classes == colour, colours[colour], objects):
                    record.add("", shape)
    return record


def read_label_map(path: Path) -> dict[int, str]:
    """The class of each colour, from the labelmap.txt that CVAT and Datumaro write."""
    rows = (match for _, line in read_lines(path) if (match := LABEL_MAP_ROW.fullmatch(line)))
    return {int(row[2]) << 16 | int(row[3]) << 8 | int(row[4]): class_name(row[1]) for row in rows}


def read_class_names(path: Path) -> dict[int, str]:
    """Likewise from LabelMe's class_names.txt, whose masks have PASCAL VOC's palette or none."""

    def colour(index: int) -> int:
        # The index's bits are dealt out to red, green and blue in turn, from each one's highest down.
        return sum((index >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))

    names = {index: class_name(line) for index, (_, line) in enumerate(read_lines(path))} | {255: IGNORED}
    greys = {0x010101 * index: name for index, name in names.items() if index < 255}
    return greys | {colour(index): name for index, name in names.items()}


def is_mask(path: Path) -> bool:
    """Whether a few flat tones make up nearly all of a picture. A damaged file may well be a mask."""
    try:
        levels = _levels(_pixels(path))
    except Unreadable:
        return True
    return bool(np.sort(np.bincount(levels.ravel()))[-3:].sum() >= 0.8 * levels.size)


def _pixels(path: Path) -> np.ndarray:
    """As stored, since a mask may lie in the alpha channel or in the low bits of 16."""
    try:
        probe(path)
    except ImageError as error:
        raise Unreadable(str(error).removeprefix(f"{path}: ")) from None
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype.kind != "u":
        raise Unreadable("it cannot be read as a mask. Save it as an 8-bit PNG.")
    return pixels


def _with_palette_undone(pixels: np.ndarray, path: Path) -> np.ndarray:
    """The palette's indices, of which 0 is the background, where its colours do not set that apart."""
    shown = _levels(pixels)
    if pixels.ndim == 2 or 0 == shown.min() < shown.max() or path.suffix.lower() != ".png":
        return pixels
    with suppress(SyntaxError), PngImageFile(path) as image:  # the suffix may be wrong
        if image.mode == "P" and not (indices := np.asarray(image)).all():
            return indices
    return pixels


def _levels(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] == 4 and pixels[..., 3].min() < pixels[..., 3].max():
        return pixels[..., 3]
    shown = pixels.shape[2] == 3 or pixels[0, 0, 3]
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]) * bool(shown)


def _foreground(pixels: np.ndarray, path: Path) -> np.ndarray:
    levels = _levels(pixels)
    used = np.flatnonzero(np.bincount(levels.ravel()))
    with path.open("rb") as file:
        blurred = len(used) > MOST_LEVELS or file.read(2) == b"\xff\xd8"
    return levels > (used[-1] // 2 if blurred else 0)


def _colours(pixels: np.ndarray) -> np.ndarray:
    bgr = np.atleast_3d(pixels)[..., :3].astype(np.int32)
    return bgr[..., -1] << 16 | bgr[..., bgr.shape[2] // 2] << 8 | bgr[..., 0]


def _regions(inside: np.ndarray, name: str, objects: np.ndarray | None = None) -> Iterator[Shape]:
    from scipy import ndimage  # which takes a while to load, and only sets of masks need

    if objects is None or not objects[inside].all():
        count, numbers = cv2.connectedComponents(inside.astype(np.uint8), connectivity=8)
    else:
        numbers = np.zeros(inside.shape, np.int32)
        numbers[inside] = np.unique(objects[inside], return_inverse=True)[1] + 1
        count = numbers.max()
    if count > MAX_OBJECTS:
        raise Unreadable(f"it has more than {MAX_OBJECTS:,} separate regions. Check that it is a mask.")
    areas = np.bincount(numbers[inside])[1:].tolist()
    for (rows, columns), area in zip(ndimage.find_objects(numbers), areas, strict=True):
        yield Shape(name, (columns.start, rows.start, columns.stop, rows.stop), area=area, outlined=True)
