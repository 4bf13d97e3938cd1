"""From records to a data set, or to one error that names every fault."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from partsight.data.dataset import Dataset, Note
from partsight.data.formats.annotations import Record
from partsight.data.reading.image_matching import unique_names
from partsight.data.reading.layout import Layout
from partsight.data.reading.repair import decide_spaces, of_one_depth, repair_marks, repair_record
from partsight.data.reading.subsample import Allowance, open_images
from partsight.errors import DatasetError

TOO_MANY = "images left out to keep to the time (more --minutes reads more)"


def assemble(
    layout: Layout,
    empty: Dataset,
    records: Mapping[Path, Record],
    imageless: Sequence[Record],
    skip_bad: bool,
    allowance: Allowance,
) -> Dataset:
    """Fill a data set that has only its classes, format and first notes."""
    # Test images are all read, or their copies could be trained on.
    opened = open_images(records, {path for path in records if records[path].split == "test"}, allowance)
    records = {path: record for path, record in records.items() if path not in opened.left_out}
    photographs = of_one_depth(opened.photographs, records)
    spaces = decide_spaces({each: photographs[own] for own in photographs for each in (own, *own.marks)})
    numbers = {name: label for label, name in enumerate(empty.classes)}
    samples, notes, bit_depth, outlines = [], list(empty.notes), 8, 0
    notes += [Note(TOO_MANY, layout.shown(path)) for path in sorted(opened.left_out)]
    for record, photograph in photographs.items():
        sample = repair_record(record, photograph, spaces[record], numbers)
        if record.marks:
            sample = replace(sample, marks=repair_marks(record, photograph, spaces))
        if any(each.faults for each in (record, *record.marks)):
            continue
        notes += [Note(kind, _place(layout, record, place)) for place, kind in record.notes]
        if not len(sample.boxes) and record.marked:
            # Something is marked on it, so it must not pass as a good piece.
            notes.append(Note("images left out, as all their marks were dropped", _place(layout, record, "")))
            continue
        samples.append(sample)
        outlines += sum(shape.enclosing or shape.outlined for _, shape in record.shapes)
        bit_depth = max(bit_depth, photograph.facts.bit_depth)

    marks = [each for record in records.values() for each in record.marks]
    bad = [
        faults
        for record in dict.fromkeys([*records.values(), *marks, *imageless])
        if (faults := _faults(layout, record))
    ]
    if bad and not (skip_bad and samples):
        lines = [f"  {fault}" for faults in bad for fault in faults]
        count = f"{len(lines)} faults" if len(lines) > 1 else "1 fault"
        remedy = (
            "Put that right, or go on without those images with --skip-bad."
            if samples
            else "No image is left."
        )
        raise DatasetError("\n".join([f"{count} in {layout.root}:", *lines, remedy]))
    if not samples:
        raise DatasetError(f"{layout.source} has no image that is labelled with boxes. Label some first.")
    notes += [Note("bad images or label files skipped", "; ".join(faults)) for faults in bad]
    names = unique_names([sample.path for sample in samples])
    named = tuple(replace(sample, name=name) for sample, name in zip(samples, names, strict=True))
    return replace(
        empty, samples=named, bit_depth=bit_depth, notes=tuple(notes), outlines=outlines, limit=opened.limit
    )


def _place(layout: Layout, record: Record, place: str) -> str:
    return ", ".join(filter(None, (layout.shown(record.file), record.image if record.listed else "", place)))


def _faults(layout: Layout, record: Record) -> list[str]:
    faults = [f"{_place(layout, record, place)}: {message}" for place, message in record.faults]
    return [record.image_fault, *faults] if record.image_fault else faults
