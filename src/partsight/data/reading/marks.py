"""Where the faults of faulty pieces lie, by whatever masks and label files their folder holds."""

import re
from dataclasses import replace
from pathlib import Path

from partsight.data.dataset import Note
from partsight.data.formats.annotations import BACKGROUND, IGNORED, Record, Shape, enclose
from partsight.data.formats.masks import is_mask
from partsight.data.formats.parsing import as_list, number
from partsight.data.reading.discovery import every_record, unread_files
from partsight.data.reading.image_matching import ImageIndex, pair
from partsight.data.reading.layout import Layout
from partsight.data.reading.mask_sets import read_masks

MASK_NAME = re.compile(r"(?i)(^|[-_. /])(masks?|gt|ground[-_ ]?truths?)[./]")


def with_stray_masks(layout: Layout) -> Layout:
    """Masks pass for photographs where most have lost theirs, and would be learnt as faulty pieces."""
    strays = {path for path in layout.images if MASK_NAME.search(layout.shown(path)) and is_mask(path)}
    images = [path for path in layout.images if path not in strays]
    return replace(layout, images=images, masks=sorted({*layout.masks, *strays}))


def find_marks(layout: Layout) -> tuple[dict[Path, list[Record]], list[Record], list[Note]]:
    """All that marks each image, the faulty records of no image, and notes on what goes unused."""
    index = ImageIndex(layout.images, layout.root, layout.root)
    records = every_record(layout.label_files, index)
    records += read_masks(layout, index).records if layout.masks else []
    for record in records:
        record.shapes = [each for each in record.shapes if each[1].name not in (IGNORED, *BACKGROUND)]
        for place, points in record.points:
            with record.reading(place):
                for point in as_list(points, "points"):
                    values = [number(value, "a point") for value in as_list(point, "a point")]
                    record.add(place, Shape("point", enclose(values[::2], values[1::2])))
    claims = pair(records, index)
    paired = {record for each in claims.values() for record in each}
    lost = [record for record in records if record not in paired]
    # A whole set's label file may well lie beside only its faulty pieces.
    unused = {
        record.file: "their images are missing" for record in lost if record.shapes and not record.faults
    }
    unused |= {path: "their format is not read" for path, _ in unread_files(layout.context)}
    notes = [Note(f"files with marks left out, as {why}", layout.shown(path)) for path, why in unused.items()]
    return claims, [record for record in lost if record.faults], notes
