"""Reading a labelled set, whatever its format and layout."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from partsight.data.dataset import Dataset, Note
from partsight.data.formats.annotations import POINTS_DROPPED, Labels, Record
from partsight.data.formats.labelme import embedded_image
from partsight.data.reading.declared_splits import stated_splits
from partsight.data.reading.discovery import every_record, find_labels
from partsight.data.reading.image_matching import ImageIndex, image_outside, pair, unique_names
from partsight.data.reading.layout import IMAGE_FOLDERS, Layout, lay_out
from partsight.data.reading.repair import decide_spaces, open_photographs, repair_record
from partsight.data.reading.several_sets import several_sets
from partsight.data.reading.subsample import too_many
from partsight.data.split_names import split_named
from partsight.errors import DatasetError

MISSING_IMAGE = "its image is missing, or is not JPEG, PNG, BMP, TIFF or WebP. Add it, or remove its labels."
TOO_MANY = "images left out to keep to the time (more --minutes reads more)"


def read_dataset(
    source: Path,
    *,
    images: Path | None = None,
    split: str | None = None,
    skip_bad: bool = False,
    unlabelled_good: bool = False,
    seconds: float | None = None,
) -> Dataset:
    """Read a folder or annotation file of VOC, YOLO, COCO, LabelMe or CVAT labels.

    What has one sensible reading is repaired and noted. All that has none is named in one
    `DatasetError` or, with `skip_bad`, left out and noted. Nothing is written into the set.
    With `seconds`, only about as many images are read as that allows, besides all of a test split.
    """
    layout = lay_out(Path(source), None if images is None else Path(images))
    index = ImageIndex(layout.images, layout.image_root, layout.root)
    labels = find_labels(layout, index)
    labelled = _with_images(labels, layout, index, search_outside=images is None)
    paired = set(labelled.values())
    imageless = [record for record in labels.records if record.faults and record not in paired]
    unlabelled = _unlabelled(layout, labelled)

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
    notes += [
        Note("entries of split lists that match no image of the set", place) for place in splits.missing
    ]
    # A damaged file of unknown contents may hold these images' labels, so they cannot pass as good.
    in_doubt = labels.format in ("COCO", "CVAT", "unknown") and any(not each.image for each in imageless)
    if unlabelled_good and not in_doubt:
        others = _labelled_elsewhere(unlabelled, layout, index, labels)
        notes += noted("images left out, as other files may label them", others)
        unlabelled = [image for image in unlabelled if image not in others]
        records |= {image: Record(image, in_fractions=True) for image in unlabelled}
        notes += noted("images without labels taken as good parts", unlabelled)
    else:
        notes += noted("unlabelled images left out", unlabelled)

    notes += noted(TOO_MANY, _subsample(records, splits.of, seconds))
    used = sorted({shape.name for record in labels.records for _, shape in record.shapes})
    classes = tuple(dict.fromkeys([*labels.classes, *used]))
    dataset = _assemble(
        layout, Dataset(classes, (), labels.format, notes=tuple(notes)), records, imageless, skip_bad
    )
    return dataset.with_samples(replace(sample, split=splits.of[sample.path]) for sample in dataset.samples)


def _subsample(
    records: dict[Path, Record], splits: Mapping[Path, str | None], seconds: float | None
) -> list[Path]:
    """Take out what there is no time for. Test images stay, or their copies could be trained on."""
    if seconds is None:
        return []
    left_out = too_many(records, seconds, {path for path in records if splits[path] == "test"})
    for path in left_out:
        del records[path]
    return left_out


def read_good_parts(
    folder: Path,
    classes: tuple[str, ...],
    *,
    skip_bad: bool = False,
    seconds: float | None = None,
    to_train: bool = True,
) -> Dataset:
    """Read a folder of photographs without label files, each as a part with no objects.

    Of its splits only "test" is kept, since good parts alone would make no validation set.
    """
    layout = lay_out(Path(folder), images=Path(folder)) if Path(folder).is_dir() else None
    if layout is None or not (images := layout.images):
        raise DatasetError(f"{folder} is not a folder with images in it. Give a folder of good parts.")
    index = ImageIndex(layout.images, layout.image_root, layout.root)
    for record in every_record(layout.label_files, index):
        if record.shapes or record.faults or _has_points(record):
            verb = "may mark" if record.faults and not record.shapes else "marks"
            raise DatasetError(f"{record.file} {verb} objects, but {folder} is for good parts. Move it out.")
    splits = stated_splits(layout, index, dict.fromkeys(images)).of
    if to_train and (_lies_in_test(layout.root) or set(splits.values()) == {"test"}):
        raise DatasetError(
            f"{folder} is in a test split, which is kept for the final score. Give other good parts to "
            "train on, or move these to a folder with another name."
        )
    records = {image: Record(image, in_fractions=True) for image in images}
    notes = tuple(Note(TOO_MANY, layout.shown(path)) for path in _subsample(records, splits, seconds))
    dataset = _assemble(layout, Dataset(classes, (), "good parts", notes=notes), records, [], skip_bad)
    return dataset.with_samples(
        replace(sample, split="test") if splits[sample.path] == "test" else sample
        for sample in dataset.samples
    )


def _lies_in_test(good_parts: Path) -> bool:
    """As test/good, test/good/images and good_test do."""
    names = [name for name in good_parts.parts if name.lower() not in IMAGE_FOLDERS][-2:]
    return any(split_named(re.sub("(?i)good|ok", "", name)) == "test" for name in names)


def _has_points(record: Record) -> bool:
    return any(kind == POINTS_DROPPED for _, kind in record.notes)


def _labelled_elsewhere(images: list[Path], layout: Layout, index: ImageIndex, labels: Labels) -> set[Path]:
    """The images that the label files which were not chosen speak of, or might if they could be read."""
    chosen = {record.file for record in labels.records}
    others = every_record([path for path in layout.context if path not in chosen], index) if images else []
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
    if missing and not claims:
        raise DatasetError(
            f"None of the images that {layout.source} labels, such as "
            f"{index.reference(missing[0]).names[0]!r}, is in {layout.image_root}. "
            "Name their folder with --images."
        )
    for record in missing:
        record.faults.append(("", MISSING_IMAGE))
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


def _assemble(
    layout: Layout,
    empty: Dataset,
    records: Mapping[Path, Record],
    imageless: Sequence[Record],
    skip_bad: bool,
) -> Dataset:
    """Fill a data set that has only its classes, format and first notes."""
    photographs = open_photographs(records)
    spaces = decide_spaces(photographs)
    numbers = {name: label for label, name in enumerate(empty.classes)}
    samples, notes, bit_depth, outlines = [], list(empty.notes), 8, 0
    for record, photograph in photographs.items():
        sample = repair_record(record, photograph, spaces[record], numbers)
        if record.faults:
            continue
        notes += [Note(kind, _place(layout, record, place)) for place, kind in record.notes]
        if not len(sample.boxes) and (record.shapes or _has_points(record)):
            # Something is marked on it, so it must not pass as a good part.
            notes.append(Note("images left out, as all their marks were dropped", _place(layout, record, "")))
            continue
        samples.append(sample)
        outlines += sum(shape.enclosing or shape.outlined for _, shape in record.shapes)
        bit_depth = max(bit_depth, photograph.facts.bit_depth)

    bad = [
        faults
        for record in dict.fromkeys([*records.values(), *imageless])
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
    return replace(empty, samples=named, bit_depth=bit_depth, notes=tuple(notes), outlines=outlines)


def _place(layout: Layout, record: Record, place: str) -> str:
    return ", ".join(filter(None, (layout.shown(record.file), record.image if record.listed else "", place)))


def _faults(layout: Layout, record: Record) -> list[str]:
    faults = [f"{_place(layout, record, place)}: {message}" for place, message in record.faults]
    return [record.image_fault, *faults] if record.image_fault else faults
