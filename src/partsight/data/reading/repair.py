"""From a record to a sample: repair what has one sensible reading, and keep a fault for the rest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from partsight.boxes import areas, clip, sides
from partsight.data.dataset import Sample
from partsight.data.formats.annotations import Record
from partsight.data.reading.label_space import (
    LabelSpace,
    Mismatch,
    decide_space,
    overhang_allowed,
    tolerance,
)
from partsight.images import ImageFacts
from partsight.images.bit_depth import shared_depth
from partsight.images.flips import exif_flip

ROUNDING = 0.01  # pixels; less than this is the format's doing, and not worth a note


@dataclass(frozen=True)
class Photograph:
    path: Path
    facts: ImageFacts

    @property
    def size(self) -> tuple[int, int]:
        return self.facts.width, self.facts.height

    @property
    def sides_swapped(self) -> bool:
        """Whether EXIF turns it in a way that its size shows."""
        return self.facts.orientation >= 5 and self.facts.width != self.facts.height


def of_one_depth(opened: Sequence[Photograph], records: Mapping[Path, Record]) -> dict[Record, Photograph]:
    """Each record's photograph. One that would darken all the others is a fault of its record."""
    depth = shared_depth(photograph.facts.bit_depth for photograph in opened)
    for photograph in opened:
        if photograph.facts.bit_depth > depth:
            records[photograph.path].image_fault = (
                f"{photograph.path}: it uses {photograph.facts.bit_depth} bits and the other images {depth}, "
                "which would be left nearly black. Save it as they were saved, or with 8 bits."
            )
    return {records[each.path]: each for each in opened if each.facts.bit_depth <= depth}


def decide_spaces(photographs: Mapping[Record, Photograph]) -> dict[Record, LabelSpace]:
    spaces = dict.fromkeys(photographs, LabelSpace.AS_STATED)
    alike = defaultdict(list)
    for record, photograph in photographs.items():
        if record.size != photograph.size and not record.in_fractions:
            alike[Mismatch(record.size, photograph.size, photograph.sides_swapped, record.is_mask)].append(
                record
            )
    for mismatch, records in alike.items():
        space = decide_space(mismatch, records)
        spaces |= {record: space if record.shapes else LabelSpace.WRONG_TAG for record in records}
    # A size cannot show a mirror, a half turn or a turned square, but the other photographs can show
    # that the labelling tool ignored EXIF.
    drawn = {
        record: each for record, each in photographs.items() if record.shapes and not record.in_fractions
    }
    if {spaces[record] for record, each in drawn.items() if each.sides_swapped} == {LabelSpace.UNROTATED}:
        for record, photograph in drawn.items():
            if photograph.facts.orientation != 1 and spaces[record] in (
                LabelSpace.AS_STATED,
                LabelSpace.WRONG_TAG,
            ):
                spaces[record] = LabelSpace.UNROTATED
    return spaces


def repair_record(
    record: Record, photograph: Photograph, space: LabelSpace, labels: Mapping[str, int]
) -> Sample:
    """The sample, under its bare file name. It is of no use if the record has faults afterwards."""
    shapes = [shape for _, shape in record.shapes]
    stated = np.array([shape.box for shape in shapes], float).reshape(-1, 4)

    def note(which: ArrayLike, kind: str) -> None:
        record.notes += [(record.shapes[row][0], kind) for row in np.flatnonzero(which)]

    note((sides(stated) < 0).any(axis=1), "boxes with swapped corners put right")
    placed = _placed(record, photograph, space)
    boxes = clip(placed, *photograph.size)
    kept = (sides(boxes) >= ROUNDING).all(axis=1)
    note(kept & (np.abs(boxes - placed) > ROUNDING).any(axis=1), "boxes clipped to the image")
    note(~kept, "boxes without area dropped")

    area_scale = (
        np.prod(np.divide(photograph.size, record.size)) if record.size and space is LabelSpace.RESIZED else 1
    )
    stated_areas = np.array([shape.area or 0 for shape in shapes], float) * area_scale
    return Sample(
        photograph.path,
        photograph.path.name,
        *photograph.size,
        boxes=boxes[kept],
        labels=np.array([labels[shape.name] for shape in shapes], np.int64)[kept],
        difficult=np.array([shape.difficult for shape in shapes], bool)[kept],
        crowd=np.array([shape.crowd for shape in shapes], bool)[kept],
        areas=np.where(stated_areas > 0, stated_areas, areas(boxes))[kept],
        split=record.split,
        truth=record.truth,
        labelled=record.labelled,
    )


def repair_marks(record: Record, photograph: Photograph, spaces: Mapping[Record, LabelSpace]) -> np.ndarray:
    """The boxes and points of all that marks a piece. They are of no use if any has faults afterwards."""
    placed = [_placed(each, photograph, spaces[each]) for each in record.marks]
    return clip(np.concatenate([np.zeros((0, 4)), *placed]), *photograph.size)


def _placed(record: Record, photograph: Photograph, space: LabelSpace) -> np.ndarray:
    stated = np.array([shape.box for _, shape in record.shapes], float).reshape(-1, 2, 2)
    placed = _on_upright_pixels(np.sort(stated, axis=1).reshape(-1, 4), record, photograph, space)
    if space is not LabelSpace.UNKNOWN:
        _refuse_strays(placed, record, photograph)
    return placed


def _on_upright_pixels(
    boxes: np.ndarray, record: Record, photograph: Photograph, space: LabelSpace
) -> np.ndarray:
    width, height = photograph.size
    if space is LabelSpace.UNKNOWN and record.size:
        message = (
            f"the labels are for {record.size[0]:g}x{record.size[1]:g} pixels, but {photograph.path.name} is "
            f"{width}x{height}, and the boxes do not show which is right. Use the image that was labelled, "
            "or correct the size."
        )
        record.faults.append(("", message))
    elif space is not LabelSpace.AS_STATED:
        record.notes.append(("", space.value))
    if space is LabelSpace.UNROTATED:
        flip = exif_flip(photograph.facts.orientation)
        return flip.boxes(boxes, (height, width) if flip.transpose else (width, height))
    sizes_show_turn = photograph.sides_swapped and record.size == photograph.size
    if record.shapes and photograph.facts.orientation != 1 and not sizes_show_turn:
        record.notes.append(("", "images with EXIF rotation whose boxes were taken as drawn upright"))
    if record.in_fractions:
        return boxes * np.tile(photograph.size, 2)
    if space is LabelSpace.RESIZED and record.size:
        return boxes * np.tile(np.divide(photograph.size, record.size), 2)
    return boxes


def _refuse_strays(boxes: np.ndarray, record: Record, photograph: Photograph) -> None:
    size = np.array(photograph.size)
    overhang = np.maximum(-boxes[:, :2], boxes[:, 2:] - size)
    enclosing = np.array([shape.enclosing for _, shape in record.shapes], bool)
    slack = tolerance(photograph.size)
    touching = ((boxes[:, 2:] >= -slack) & (boxes[:, :2] <= size + slack)).all(axis=1)
    cut_off = enclosing | (overhang <= overhang_allowed(photograph.size)).all(axis=1)
    outside = ~(touching & cut_off)
    in_fractions = (boxes <= 1.01).all(axis=1) & (sides(boxes) > 0).all(axis=1) & (areas(boxes) < 1)
    for row in np.flatnonzero(outside | (in_fractions & (not record.in_fractions))):
        corners = ", ".join(f"{value:g}" for value in boxes[row].round(2))
        problem = (
            f"reaches far outside the {size[0]}x{size[1]} image. Redraw it, or check that this is its image."
            if outside[row]
            else "looks like fractions of the image, but this format takes pixels. Multiply by its size."
        )
        record.faults.append((record.shapes[row][0], f"the box ({corners}) {problem}"))
