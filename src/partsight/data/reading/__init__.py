"""Reading a labelled set, whatever its format and layout."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from partsight.data.dataset import Dataset, Note
from partsight.data.formats.annotations import BACKGROUND, IGNORED, TAGS_DROPPED, Labels, Record
from partsight.data.formats.labelme import embedded_image
from partsight.data.reading.assembly import assemble
from partsight.data.reading.declared_splits import stated_splits
from partsight.data.reading.discovery import every_record, find_labels, unread_files
from partsight.data.reading.image_matching import ImageIndex, image_outside, pair
from partsight.data.reading.layout import Layout, lay_out
from partsight.data.reading.pieces import read_pieces
from partsight.data.reading.several_sets import several_sets
from partsight.data.reading.subsample import Allowance
from partsight.data.truth_names import truth_of_folders
from partsight.errors import DatasetError

MISSING_IMAGE = "its image is missing. Add it, or remove its labels."
UNREAD_IMAGE = "{} is not JPEG, PNG, BMP, TIFF or WebP. Convert such images to PNG."

__all__ = ["read_dataset", "read_pieces"]


def read_dataset(
    source: Path,
    *,
    images: Path | None = None,
    split: str | None = None,
    skip_bad: bool = False,
    unlabelled_good: bool = False,
    seconds: float | None = None,
    limit: int | None = None,
) -> Dataset:
    """Read a folder or annotation file of VOC, YOLO, COCO, LabelMe or CVAT labels, or of masks.

    What has one sensible reading is repaired and noted. All that has none is named in one
    `DatasetError` or, with `skip_bad`, left out and noted. Nothing is written into the set.
    With `seconds`, only about as many images are read as that allows, besides all of a test split.
    The result's `limit`, given here, reads the same ones again whatever the clock says.
    """
    layout = lay_out(Path(source), None if images is None else Path(images))
    index = ImageIndex(layout.images, layout.image_root, layout.root)
    labels = find_labels(layout, index)
    classes = _settle_classes(labels)
    labelled = _with_images(labels, layout, index, search_outside=images is None)
    paired = set(labelled.values())
    imageless = [record for record in labels.records if record.faults and record not in paired]
    unlabelled = _unlabelled(layout, labelled)
    labelled |= _in_unread_formats(unlabelled, layout, labels)
    unlabelled = [image for image in unlabelled if image not in labelled]

    splits = stated_splits(layout, index, {**dict.fromkeys(unlabelled), **labelled})
    wanted = splits.chosen(split, layout.source) if split else splits.of.keys() - splits.unlisted
    if split:
        imageless = [record for record in imageless if splits.may_be_in(record, split, layout)]
    records = {image: record for image, record in labelled.items() if image in wanted}
    unlabelled = [image for image in unlabelled if image in wanted]

    def noted(kind: str, paths: Iterable[Path]) -> list[Note]:
        return [Note(kind, layout.shown(path)) for path in sorted(paths)]

    notes = noted("images in two splits kept in the later of train, val and test", splits.contested & wanted)
    notes += noted("labelled images left out, as no split lists them", () if split else splits.unlisted)
    notes += noted("images left out, as their format is not read", layout.unread_images)
    notes += [
        Note("entries of split lists that match no image of the set", place) for place in splits.missing
    ]
    # A damaged file of unknown contents may hold these images' labels, so they cannot pass as good.
    in_doubt = labels.format in ("COCO", "CVAT", "unknown") and any(not each.image for each in imageless)
    if unlabelled_good and not in_doubt:
        others = _labelled_elsewhere(unlabelled, layout, index, labels)
        notes += noted("images left out, as other files may label them", others)
        unlabelled = [image for image in unlabelled if image not in others]
        records |= {
            image: Record(image, in_fractions=True, truth="good", labelled=False) for image in unlabelled
        }
        notes += noted("images without labels taken as good pieces", unlabelled)
    else:
        notes += noted("unlabelled images left out", unlabelled)

    _tag_by_folder(layout, records)
    for image, record in records.items():
        record.split = splits.of[image]
    empty = Dataset(classes, (), labels.format, notes=tuple(notes))
    return assemble(layout, empty, records, imageless, skip_bad, Allowance(seconds, limit))


def _settle_classes(labels: Labels) -> tuple[str, ...]:
    """The classes. An ignore region becomes a difficult crowd of each, which no metric or loss counts."""
    used = sorted({shape.name for record in labels.records for _, shape in record.shapes})
    classes = tuple(
        name for name in dict.fromkeys([*labels.classes, *used]) if name not in (IGNORED, *BACKGROUND)
    )
    for record in labels.records if not {IGNORED, *BACKGROUND}.isdisjoint(used) else ():
        ignored = [(place, shape) for place, shape in record.shapes if shape.name == IGNORED]
        record.shapes = [
            (place, shape) for place, shape in record.shapes if shape.name not in (IGNORED, *BACKGROUND)
        ]
        for place, shape in ignored:
            record.notes.append((place, "ignore regions kept out of training and scoring"))
            for name in classes:
                record.add(place, replace(shape, name=name, crowd=True, difficult=True))
    return classes


def _tag_by_folder(layout: Layout, records: Mapping[Path, Record]) -> None:
    """Where pieces are sorted into good and faulty folders, one of the faulty without a box is not good."""
    folders = {image.parent: image for image in layout.images}
    truths = {folder: truth_of_folders(image, layout.image_root) for folder, image in folders.items()}
    for image, record in records.items() if "good" in truths.values() else ():
        if truths.get(image.parent) == "faulty" and not record.marked:
            record.notes.append(("", TAGS_DROPPED))


def _in_unread_formats(images: list[Path], layout: Layout, labels: Labels) -> dict[Path, Record]:
    """A faulty record for each image that has no labels but a file of its own in another format."""
    stems = {image.stem: image for image in images}
    chosen = {record.file for record in labels.records}
    others = (path for path in layout.label_files if path.stem in stems and path not in chosen)
    return {stems[path.stem]: Record(path, faults=[("", problem)]) for path, problem in unread_files(others)}


def _labelled_elsewhere(images: list[Path], layout: Layout, index: ImageIndex, labels: Labels) -> set[Path]:
    """The images that the label files which were not chosen speak of, or might if they could be read."""
    chosen = {record.file for record in labels.records}
    others = every_record([path for path in layout.context if path not in chosen], index) if images else []
    if images and any(unread_files(path for path in layout.context if path not in chosen)):
        return set(images)
    kinds = {(path.parent, path.suffix) for path in chosen}
    for record in others:
        unknown = record.faults and not record.image and not index.shares_stem(record.file)
        if unknown and (record.file.parent, record.file.suffix) in kinds:
            return set(images)
    return set(images) & pair(others, index).keys()


def _with_images(
    labels: Labels, layout: Layout, index: ImageIndex, *, search_outside: bool
) -> dict[Path, Record]:
    """Each image with its record. A record that gets no image, or shares one, gets a fault."""
    claims = pair(labels.records, index)
    found = {record for rivals in claims.values() for record in rivals}
    missing = []
    for record in labels.records:
        if record in found or (record.faults and not record.image):
            continue
        with record.reading():
            image = image_outside(record) if search_outside else None
            if image is None and labels.format == "LabelMe":
                image = embedded_image(record.file)
            if image is None:
                missing.append(record)
            else:
                claims.setdefault(image, []).append(record)
    unread = {path.stem: layout.shown(path) for path in layout.unread_images}
    if missing and not claims and unread:
        raise DatasetError(f"In {layout.image_root}, {UNREAD_IMAGE.format(min(unread.values()))}")
    if missing and not claims:
        raise DatasetError(
            f"None of the images that {layout.source} labels, such as "
            f"{index.reference(missing[0]).names[0]!r}, is in {layout.image_root}. "
            "Name their folder with --images."
        )
    for record in missing:
        other = unread.get(Path(record.image).stem if record.listed else record.file.stem)
        record.faults.append(("", UNREAD_IMAGE.format(other) if other else MISSING_IMAGE))
    _refuse_rivals(layout, labels, claims)
    return {image: claims[image][0] for image in sorted(claims, key=lambda path: path.parts)}


def _refuse_rivals(layout: Layout, labels: Labels, claims: Mapping[Path, list[Record]]) -> None:
    def origin(record: Record) -> Path:
        return record.file if record.listed else record.file.parent

    sizes = Counter(map(origin, labels.records))
    repeats: Counter[Path] = Counter()
    for image, rivals in claims.items():
        if len(rivals) > 1:
            repeats.update(origins if len(origins := set(map(origin, rivals))) > 1 else ())
            others = ", ".join(layout.shown(record.file) for record in rivals[1:4])
            rivals[0].faults.append(("", f"{layout.shown(image)} is labelled again in {others}. Keep one."))
    if any(count > sizes[place] / 2 for place, count in repeats.items()):
        sets = defaultdict(set)
        for record in labels.records:
            place = origin(record)
            name = f"{sizes[place]} images in {layout.shown(place)}" if place in repeats else labels.format
            sets[name].add(record.file)
        raise several_sets(layout, sets)


def _unlabelled(layout: Layout, labelled: Mapping[Path, Record]) -> list[Path]:
    folders = {image.parent for image in labelled}
    return [
        path
        for path in layout.images
        if path not in labelled and (not layout.partial or path.parent in folders)
    ]
