"""Finding the image that a label file, a split list or a detections file means by a name."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from partsight._utils.folders import MAX_FOLDER_DEPTH
from partsight.data.formats.annotations import Record
from partsight.data.formats.limits import MAX_NAMESAKES
from partsight.data.reading.layout import IMAGE_FOLDERS, LABEL_FOLDERS, absolute
from partsight.data.split_names import latest, split_mentioned
from partsight.errors import DatasetError
from partsight.images import IMAGE_SUFFIXES

Folders = tuple[str, ...]

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's, before the original name
UPLOADED = "/uploaded/"  # stands before a name as Label Studio changes it
ROOT = "/"  # stands before the folders, so that the whole of them differs from a tail
ROLE = "|".join(
    sorted({*LABEL_FOLDERS, *IMAGE_FOLDERS, "mask", "masks", "ground_truth"}, key=len, reverse=True)
)
ROLE_AT_AN_END = re.compile(rf"^({ROLE})[-_. ]?|[-_. ]?({ROLE})$")


def fold(name: str) -> str:
    """A name as Windows and macOS compare it: whatever its case, and however its accents are composed."""
    return unicodedata.normalize("NFC", name).casefold()


def stated_path(text: str) -> PurePosixPath:
    """A path or address that was written on any machine."""
    text = text.strip().replace("\\", "/").rpartition("?d=")[2]  # Label Studio's /data/local-files/?d=
    return PurePosixPath(posixpath.normpath(text.partition("?")[0] if "://" in text else text))


def shared_ending(stated: PurePosixPath, image: Path) -> int:
    """How many parts two paths have in common at their ends, the file name included."""
    return _shared_start(*([fold(part) for part in reversed(path.parts)] for path in (stated, image)))


@dataclass(frozen=True)
class Reference:
    """One way in which a file points at an image."""

    names: tuple[str, ...]  # what the image may be called, with or without its suffix, likeliest first
    stated: PurePosixPath  # may be stale, so it only breaks ties
    folders: Folders  # of the pointing file below the root, and then of the stated path
    origin: Path
    split: str | None = None

    @property
    def lot(self) -> Folders:
        return _lot(self.folders)


class ImageIndex:
    """The set's images, by stem. Among namesakes, the one whose folders are most alike is meant."""

    def __init__(self, images: Sequence[Path], image_root: Path, label_root: Path) -> None:
        self._label_root = label_root
        self._folders = {path: _below(image_root, path) for path in images}
        self._lots = {_lot(folders) for folders in self._folders.values()}
        # By each tail of the folders too, which keeps a thousand folders that each hold 001.jpg quick.
        self._images: dict[tuple[str, Folders], list[Path]] = defaultdict(list)
        for path, folders in self._folders.items():
            names = {fold(path.stem), fold(path.name)}  # some tools write a.jpg.xml
            if (uploaded := _as_uploaded(path.stem)) != fold(path.stem):
                names.add(UPLOADED + uploaded)
            for name in names:
                for tail in _tails((ROOT, *_lot(folders))):
                    self._images[name, tail].append(path)

    def shares_stem(self, label_file: Path) -> bool:
        return any((stem, ()) in self._images for stem in _spellings(label_file.stem))

    def by_name(self, name: str, origin: Path, split: str | None = None) -> Reference:
        path = stated_path(name)
        stem = path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name
        folders = _below(self._label_root, origin) + tuple(
            fold(part) for part in path.parent.parts[-MAX_FOLDER_DEPTH:]
        )
        return Reference((path.name, stem), path, folders, origin, split)

    def reference(self, record: Record) -> Reference:
        if record.listed:
            return self.by_name(record.image, record.file, record.split)
        folders = _below(self._label_root, record.file)
        split = latest(map(split_mentioned, folders))
        return Reference((record.file.stem,), stated_path(record.image), folders, record.file, split)

    def best(self, wanted: Reference, labelled_lots: frozenset[Folders] = frozenset()) -> list[Path]:
        """The images that fit a reference best: none, one, or several that nothing tells apart."""
        for name in _spellings(*wanted.names):
            candidates = self._namesakes(name, wanted)
            if wanted.lot in self._lots and wanted.lot in labelled_lots:
                # Labels whose own folder has images are not for those of another, unless that one lies
                # inside it and has no labels.
                candidates = [
                    path
                    for path in candidates
                    if (lot := _lot(self._folders[path])) == wanted.lot
                    or (lot[: len(wanted.lot)] == wanted.lot and lot not in labelled_lots)
                ]
            if len(candidates) > 1:
                fits = [self._fit(wanted, path) for path in candidates]
                best = max(fits)
                return [path for path, fit in zip(candidates, fits, strict=True) if fit == best]
            if candidates:
                return candidates
        return []

    def _namesakes(self, name: str, wanted: Reference) -> list[Path]:
        """The images of that name whose folders end most like the reference's."""
        keys = ((name, tail) for tail in _tails(wanted.lot))
        images = next((self._images[key] for key in keys if key in self._images), [])
        if len(images) <= MAX_NAMESAKES:
            return images
        if exact := self._images.get((name, (ROOT, *wanted.lot))):
            return exact
        raise DatasetError(
            f"{wanted.origin} names {name!r}, and more than {MAX_NAMESAKES} images are called that. "
            "Keep the labels in folders like those of their images."
        )

    def _fit(self, wanted: Reference, image: Path) -> tuple[int, ...]:
        folders = self._folders[image]
        lot = _lot(folders)
        same_split = wanted.split is not None and wanted.split in map(split_mentioned, folders)
        return (
            same_split,
            bool(lot) and fold(wanted.origin.stem).endswith(lot[-1]),  # instances_default.json and default/
            lot == wanted.lot,
            _shared_start(wanted.origin.parent.parts, image.parent.parts),
            folders == wanted.folders,
            image.stem in wanted.names,
            image == absolute(wanted.origin.parent / wanted.stated),
            shared_ending(wanted.stated, image),
        )


def pair(records: Sequence[Record], index: ImageIndex) -> dict[Path, list[Record]]:
    """Each image with the records that claim it."""
    records = [record for record in records if record.found or not (record.is_mask and record.faults)]
    references = [index.reference(record) for record in records]
    labelled_lots = frozenset(reference.lot for reference in references)
    matches = {
        record: [record.found] if record.found else index.best(reference, labelled_lots)
        for record, reference in zip(records, references, strict=True)
    }

    def beside(record: Record) -> list[Path]:
        return [image for image in matches[record] if image.parent == record.file.parent]

    # Where label files lie beside their images, one that does not has lost its own.
    side_by_side = {
        record.file.parent for record in records if not (record.listed or record.found) and beside(record)
    }
    claims = defaultdict(list)
    for record in records:
        images = (
            beside(record)
            if record.file.parent in side_by_side and not (record.listed or record.found)
            else matches[record]
        )
        if len(images) > 1:
            named = " or ".join(map(str, images[:3]))
            record.faults.append(("", f"these labels may be for {named}. Remove or rename all but one."))
        for image in images:
            claims[image].append(record)
    return dict(claims)


def image_outside(record: Record) -> Path | None:
    """The image at the very path that a record states, for labels kept apart from their photographs."""
    path = absolute(record.file.parent / stated_path(record.image))
    belongs = record.listed or fold(record.file.stem) in (fold(path.stem), fold(path.name))
    exists = os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on a name too long)
    return path if belongs and exists and path.suffix.lower() in IMAGE_SUFFIXES else None


def unique_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name, behind as many folders as tell it from the others."""
    names = [path.name for path in paths]
    for depth in range(2, max((len(path.parts) for path in paths), default=0) + 1):
        holders = defaultdict(list)
        for row, name in enumerate(names):
            holders[name].append(row)
        if len(holders) == len(names):
            break
        for row in (row for rows in holders.values() if len(rows) > 1 for row in rows):
            names[row] = "/".join(paths[row].parts[1:][-depth:])
    return names


def _spellings(*names: str) -> Iterator[str]:
    """The names as they are, and only then without what a web tool has added to them."""
    yield from map(fold, names)
    plain = [stated_path(unquote(name)).name for name in names]
    yield from map(fold, plain)
    yield from (fold(UPLOAD_PREFIX.sub("", name)) for name in plain)
    yield from (UPLOADED + fold(UPLOAD_PREFIX.sub("", name)) for name in plain)


def _as_uploaded(name: str) -> str:
    """Django's storage turns spaces into underscores, and drops brackets and the like."""
    return re.sub(r"[^-\w.]", "", fold(name).strip().replace(" ", "_"))


def _below(root: Path, path: Path) -> Folders:
    return tuple(fold(part) for part in path.parts[len(root.parts) : -1])


@lru_cache(maxsize=4096)
def _lot(folders: Folders) -> Folders:
    """Folders without the words that only say what they hold: images/a is like labels/a, and a_labels."""
    return tuple(rest for folder in folders if (rest := ROLE_AT_AN_END.sub("", folder)) not in ("", ".."))


def _tails(folders: Folders) -> Iterator[Folders]:
    """Longest first, down to none."""
    return (folders[start:] for start in range(len(folders) + 1))


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))
