"""Reading folders of pieces that are known to be good or faulty, and have no labelled objects."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from partsight._utils.folders import common_folder
from partsight.data.dataset import Dataset, Note, Truth
from partsight.data.formats.annotations import Record
from partsight.data.reading.assembly import assemble
from partsight.data.reading.declared_splits import stated_splits
from partsight.data.reading.discovery import every_record
from partsight.data.reading.image_matching import ImageIndex
from partsight.data.reading.layout import IMAGE_FOLDERS, Layout, absolute, lay_out
from partsight.data.reading.marks import find_marks, with_stray_masks
from partsight.data.reading.mask_sets import read_masks
from partsight.data.reading.subsample import Allowance
from partsight.data.split_names import split_named
from partsight.data.truth_names import truth_named
from partsight.errors import DatasetError

Folders = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]

OPTIONS = {"good": "--good", "faulty": "--bad"}


def read_pieces(
    good: Folders = (),
    bad: Folders = (),
    *,
    classes: Sequence[str] = (),
    skip_bad: bool = False,
    seconds: float | None = None,
    limit: int | None = None,
    to_train: bool = True,
) -> Dataset:
    """Each image with its `truth`. Where one folder lies inside another, the inner one speaks for it.

    Of the splits only "test" is kept, since one kind of piece alone would make no validation set.
    `seconds` and `limit` are as for `read_dataset`. Only `to_train` are the `marks` of faulty pieces read.
    """
    truths = _truths(good, bad)
    layouts = [_lay_out(folder, truth, to_train) for folder, truth in truths.items()]
    records: dict[Path, Record] = {}
    seen: set[Path] = set()
    imageless: list[Record] = []
    notes: list[Note] = []
    for layout in sorted(layouts, key=lambda layout: -len(layout.root.resolve().parts)):
        own = {
            image: real
            for image in (*layout.images, *layout.unread_images)
            if (real := _real(image)) not in seen
        }
        seen.update(own.values())
        records |= _records(layout, list(own), truths[layout.root], to_train)
        if to_train and truths[layout.root] == "faulty":
            marks, damaged, unused = find_marks(layout)
            imageless += damaged
            notes += unused
            for image in marks.keys() & records.keys():
                records[image].marks += marks[image] if records[image].truth == "faulty" else []
    whole = layouts[0] if len(layouts) == 1 else replace(layouts[0], root=common_folder(list(records)))
    empty = Dataset(tuple(classes), (), " and ".join(dict.fromkeys(truths.values())) + " pieces")
    return assemble(
        whole, replace(empty, notes=tuple(notes)), records, imageless, skip_bad, Allowance(seconds, limit)
    )


def _truths(good: Folders, bad: Folders) -> dict[Path, Truth]:
    given: dict[Truth, Folders] = {"good": good, "faulty": bad}
    truths: dict[Path, Truth] = {}
    real: dict[Path, Truth] = {}
    for truth, folders in given.items():
        for folder in map(Path, [folders] if isinstance(folders, str | os.PathLike) else folders):
            if real.setdefault(folder.resolve(), truth) != truth:
                raise DatasetError(f"{folder} is given as both --good and --bad. Give it as one of them.")
            truths[absolute(folder)] = truth
    if not truths:
        raise DatasetError("There are no pieces to read. Give a folder with --good or --bad.")
    return truths


def _real(image: Path) -> Path:
    return image.parent.resolve() / image.name


def _lay_out(folder: Path, truth: Truth, to_train: bool) -> Layout:
    layout = lay_out(folder, images=folder) if folder.is_dir() else None
    if layout and to_train and truth == "faulty":
        layout = with_stray_masks(layout)
    if layout is None or not (layout.images or layout.unread_images):
        raise DatasetError(f"{folder} is not a folder with images in it. Give a folder of {truth} pieces.")
    return layout


def _records(layout: Layout, images: list[Path], truth: Truth, to_train: bool) -> dict[Path, Record]:
    folder = layout.root
    index = ImageIndex(layout.images, folder, folder)
    for inner in sorted({image.parent.relative_to(folder) for image in images}):
        if other := next((name for name in inner.parts if truth_named(name) not in (None, truth)), None):
            raise DatasetError(
                f"{folder} is given as {OPTIONS[truth]}, but holds a folder named {other!r}. "
                "Give the folders inside it one by one, with --good or --bad."
            )
    if truth == "good":
        _refuse_unsorted(folder, {image.parent for image in images})
    if truth == "good" and layout.masks and (marked := _first_marked(layout, index)):
        raise DatasetError(
            f"{marked} marks a defect, but {folder} is for good pieces. Give the folder as DATA."
        )
    for record in every_record(layout.label_files, index) if truth == "good" else ():
        if record.marked or record.faults:
            verb = "marks" if record.marked else "may mark"
            raise DatasetError(
                f"{record.file} {verb} objects, but {folder} is for good pieces without labels. "
                "Move it out, or give the folder as DATA."
            )
    splits = stated_splits(layout, index, dict.fromkeys([*layout.images, *layout.unread_images])).of
    if to_train and (_lies_in_test(folder) or set(splits.values()) == {"test"}):
        raise DatasetError(
            f"{folder} is in a test split, which is kept for the final score. Give other {truth} pieces to "
            "train on, or move these to a folder with another name."
        )
    return {
        image: Record(
            image,
            in_fractions=True,
            split="test" if splits[image] == "test" else None,
            truth=truth,
            labelled=False,
        )
        for image in images
    }


def _refuse_unsorted(folder: Path, inner: set[Path]) -> None:
    """A folder beside one named "good" is named after its defect, as in MVTec AD."""
    sorted_into = {each.parent for each in inner - {folder} if truth_named(each.name) == "good"}
    for other in sorted(inner):
        if other.parent in sorted_into and not truth_named(other.name):
            raise DatasetError(
                f"{folder} is given as --good, but holds {other.name!r} beside a folder of good pieces. "
                "Give the folders inside it one by one, with --good or --bad."
            )


def _first_marked(layout: Layout, index: ImageIndex) -> Path | None:
    return next((record.file for record in read_masks(layout, index).records if record.shapes), None)


def _lies_in_test(folder: Path) -> bool:
    """As test/scratch, test/good/images and good_test do."""
    names = [name for name in folder.parts if name.lower() not in IMAGE_FOLDERS][-2:]
    return any(split_named(re.sub("(?i)good|n?ok|bad|faulty", "", name)) == "test" for name in names)
