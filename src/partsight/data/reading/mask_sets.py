"""Data sets labelled with masks: which pictures are masks, and of which image and class."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from partsight.boxes import iou
from partsight.data.formats import masks
from partsight.data.formats.annotations import TAGS_DROPPED, Labels, Record, Unreadable
from partsight.data.reading.image_matching import ImageIndex
from partsight.data.reading.layout import Layout
from partsight.data.reading.mask_files import MASK_FOLDER, VOC_MASKS, image_stem
from partsight.data.split_names import split_named
from partsight.data.truth_names import truth_of_folders
from partsight.errors import DatasetError

DEFECT = "defect"
THREADS = 4


def read_masks(layout: Layout, index: ImageIndex) -> Labels:
    """MVTec AD's ground_truth/KIND/ names the class. All other masks mark a "defect"."""
    if colours := _label_map(layout):
        records = [_by_colour(mask, colours) for mask in _class_masks(layout)]
        return Labels("masks", records, [name for name in colours.values() if name != "background"])
    chosen = [mask for mask in layout.masks if VOC_MASKS[1] not in map(str.lower, mask.parts)]
    with ThreadPoolExecutor(THREADS) as pool:
        records = list(pool.map(lambda mask: _read(mask, index), chosen))
    _refuse_inverted(records)
    by_image: dict[Path, Record] = {}
    for record in records:
        # MVTec LOCO has a mask for each defect of an image.
        if record.found and (first := by_image.setdefault(record.found, record)) is not record:
            first.shapes += record.shapes
            first.faults += record.faults
    records = [record for record in records if not record.found or by_image[record.found] is record]
    kinds = {image.parent for image, record in by_image.items() if _kind(record.file)}
    for image in layout.images:
        said = truth_of_folders(image, layout.image_root)
        faulty = said == "faulty" or (image.parent in kinds and said != "good")
        if image not in by_image and (said or faulty):
            by_image[image] = Record(image, found=image, in_fractions=True)
            records.append(by_image[image])
        if own := by_image.get(image):
            own.truth = "faulty" if own.shapes or faulty else "good"
            if faulty and not own.shapes:
                own.notes.append(("", TAGS_DROPPED))
    return Labels("masks", records)


def add_painted_objects(layout: Layout, labels: Labels) -> None:
    """CVAT's VOC export has brush strokes and polygons only in its masks, and boxes only in its XML."""
    painted = {mask.stem: mask for mask in _class_masks(layout)}
    colours = _label_map(layout) if painted else {}
    for record in labels.records:
        if (mask := painted.get(record.file.stem)) is None or (record.shapes and not colours):
            continue
        found = _by_colour(mask, colours) if colours else masks.read(mask, DEFECT)
        record.faults += [(layout.shown(mask), message) for _, message in found.faults]
        if found.shapes and not colours:
            message = "it marks objects that the XML lacks. Export the labels as COCO or CVAT XML."
            record.faults.append((layout.shown(mask), message))
        boxes = np.array([shape.box for _, shape in record.shapes]).reshape(-1, 4)
        names = np.array([shape.name for _, shape in record.shapes], object)
        for _, shape in found.shapes if colours else ():
            if not (iou(np.array([shape.box]), boxes[names == shape.name]) >= 0.5).any():
                record.add(layout.shown(mask), shape)


def _class_masks(layout: Layout) -> list[Path]:
    return [mask for mask in layout.masks if VOC_MASKS[0] in map(str.lower, mask.parts)]


def _label_map(layout: Layout) -> dict[int, str]:
    readers = {"labelmap.txt": masks.read_label_map, "class_names.txt": masks.read_class_names}
    path = next((path for name in readers for path in layout.context if path.name == name), None)
    try:
        return readers[path.name](path) if path and _class_masks(layout) else {}
    except Unreadable as fault:
        raise DatasetError(f"{path}: {fault}") from None


def _by_colour(mask: Path, colours: dict[int, str]) -> Record:
    instances = Path(*(part.replace("SegmentationClass", "SegmentationObject") for part in mask.parts))
    return masks.read_classes(mask, instances if instances != mask and instances.is_file() else None, colours)


def _read(mask: Path, index: ImageIndex) -> Record:
    kind = _kind(mask)
    record = masks.read(mask, kind or DEFECT)
    # Each kind's folder counts its images from 000, so a namesake in another is never the one.
    in_own_folder = kind is not None and mask.parent.name != kind
    name, origin = (mask.parent.name, mask.parent) if in_own_folder else (image_stem(mask), mask)
    images = [image for image in index.best(index.by_name(name, origin)) if kind in (None, image.parent.name)]
    if len(images) == 1:
        record.found = images[0]
    else:
        problem = f"may be for {images[0]} or {images[1]}. Rename one" if images else "has no image. Add it"
        record.faults.append(("", f"this mask {problem}, or remove the mask."))
    return record


def _kind(mask: Path) -> str | None:
    """The KIND of ground_truth/KIND/a_mask.png or ground_truth/KIND/a/0.png."""
    for above, folder in zip(mask.parents[1:3], mask.parents[:2], strict=False):
        is_kind = not split_named(folder.name) and not MASK_FOLDER.fullmatch(folder.name)
        if above.name.lower() == "ground_truth" and is_kind:
            return folder.name
    return None


def _refuse_inverted(records: Sequence[Record]) -> None:
    def is_mostly_marked(record: Record) -> bool:
        marked = sum(shape.area or 0 for _, shape in record.shapes)
        return record.size is not None and marked > 0.8 * record.size[0] * record.size[1]

    inverted = list(filter(is_mostly_marked, records))
    if 2 * len(inverted) > len(records):
        raise DatasetError(
            f"Most masks, such as {inverted[0].file}, mark nearly the whole image. "
            "A mask is black wherever there is no defect: invert them."
        )
