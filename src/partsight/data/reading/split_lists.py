"""The files that list a split's images: VOC's ImageSets, data.yaml, and Darknet's obj.data and train.txt."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from partsight.data.formats.annotations import Unreadable
from partsight.data.formats.class_lists import YAML_SUFFIXES
from partsight.data.formats.parsing import ascii_head, read_lines, read_yaml
from partsight.data.reading.image_matching import ImageIndex, stated_path
from partsight.data.reading.layout import IMAGE_FOLDERS, LABEL_FOLDERS, LABEL_SUFFIXES, Layout, absolute
from partsight.data.split_names import split_mentioned, split_named
from partsight.errors import DatasetError

PER_CLASS_ROW = re.compile(r".+\s(-1|0|1)")


@dataclass
class SplitList:
    name: str  # such as trainval
    owner: Path  # the folder that it speaks for
    images: set[Path] = field(default_factory=set)
    missing: list[str] = field(default_factory=list)  # the places that name an image that is not there
    file: Path | None = None  # that names the images one by one


def split_lists(layout: Layout, index: ImageIndex, label_files: set[Path]) -> Iterator[SplitList]:
    chosen = layout.chosen_list
    only = chosen if chosen and chosen.suffix.lower() in YAML_SUFFIXES else None
    for path in [only] if only else layout.context:
        suffix = path.suffix.lower()
        try:
            if suffix in (*YAML_SUFFIXES, ".data"):
                yield from _described(path, layout.root if only else path.parent, layout, index)
            elif suffix == ".txt" and path not in label_files and (owner := _list_owner(path)):
                found = _read_list(path, path.stem.lower(), owner, layout, index)
                # A file that only has "test" somewhere in its name, and names no image, is something else.
                if found.images or split_named(path.stem):
                    yield found
        except Unreadable as fault:
            if _seems_a_list(path, index):
                raise DatasetError(f"{path}: {fault}") from None


def _seems_a_list(path: Path, index: ImageIndex) -> bool:
    """Whether a file that cannot be read matters, unlike a test report or a program's binary data."""
    if path.suffix.lower() == ".data":
        return bool(re.search(r"(?m)^(train|valid)\s*=", ascii_head(path)))
    if path.suffix.lower() != ".txt" or split_named(path.stem):
        return True
    return any(_images_named(line.strip(), path, None, index) for line in ascii_head(path).splitlines())


def _list_owner(path: Path) -> Path | None:
    parent, grandparent = path.parent, path.parent.parent
    if grandparent.name.lower() == "imagesets":  # the other folders there are for VOC's other tasks
        return grandparent.parent if parent.name.lower() == "main" else None
    if parent.name.lower() == "imagesets":
        return grandparent
    return parent if split_mentioned(path.stem) and "readme" not in path.stem.lower() else None


def _read_list(path: Path, name: str, owner: Path, layout: Layout, index: ImageIndex) -> SplitList:
    found = SplitList(name, owner, file=path)
    lines = read_lines(path)
    if "_" in path.stem and all(PER_CLASS_ROW.fullmatch(line) for _, line in lines):  # aeroplane_train.txt
        return found
    for number, line in lines:
        if images := _images_named(line, owner / path.name, split_mentioned(name), index):
            found.images.update(images)
        else:
            found.missing.append(f"{layout.shown(path)}, line {number}")
    return found


def _images_named(line: str, origin: Path, split: str | None, index: ImageIndex) -> list[Path]:
    fields = line.split()  # the name may be followed by a flag, or by the path of its label file
    for name in [line, *(fields[:1] if len(fields) == 2 else [])]:
        name = name.strip('"')
        image = name.rpartition(".")[0] if name.lower().endswith(LABEL_SUFFIXES) else name
        if images := index.best(index.by_name(image, origin, split)):
            return images
    return []


def _described(path: Path, owner: Path, layout: Layout, index: ImageIndex) -> Iterator[SplitList]:
    """The splits of a data.yaml, or of Darknet's obj.data."""
    if path.suffix.lower() == ".data":
        settings = {
            key.strip(): value for _, line in read_lines(path) for key, _, value in [line.partition("=")]
        }
    else:
        try:
            settings = read_yaml(path)
        except Unreadable:
            return  # If it is the set's own, reading its classes has refused it already.
    if not isinstance(settings, dict):
        return
    base = settings.get("path")
    bases = [path.parent / stated_path(base), owner] if isinstance(base, str) else [owner]
    for key, value in settings.items():
        for entry in value if isinstance(value, list) else [value]:
            if not (split := split_named(key)) or not isinstance(entry, str) or not entry.strip():
                continue
            lists = (_list_at(target, split, owner, layout, index) for target in _places(entry, bases))
            tried = [each for each in lists if each]
            if found := next((each for each in tried if each.images), None):
                yield found
            elif files := [each for each in tried if each.file]:
                yield files[0]
            elif "names" in settings:  # or else it may be any program's settings
                yield SplitList(split, owner, missing=[f"{layout.shown(path)}, {key}: {entry.strip()}"])


def _places(entry: str, bases: list[Path]) -> list[Path]:
    """Where an entry may point: as written, and then, as it is often another machine's, by its tails."""
    stated = stated_path(entry)
    written = [absolute(base / stated) for base in bases]
    parts = [part for part in stated.parts if part not in ("/", "..")]
    # Roboflow writes ../train/images for train/images. Any other way out of the folder is meant.
    if ".." in stated.parts and not split_named("".join(parts[:1])) and any(map(os.path.exists, written)):
        return written
    # Cut down to "images", a missing test/images or customer/images would claim the whole set.
    says_little = len(parts) > 1 and not split_mentioned(parts[-1])
    says_little = says_little and (
        parts[-1].lower() in IMAGE_FOLDERS | LABEL_FOLDERS or bool(split_mentioned(parts[-2]))
    )
    tails = [bases[-1].joinpath(*parts[start:]) for start in range(len(parts) - says_little)]
    return list(dict.fromkeys([*written, *tails]))


def _list_at(target: Path, split: str, owner: Path, layout: Layout, index: ImageIndex) -> SplitList | None:
    if os.path.isdir(target):  # noqa: PTH112 (Path.is_dir raises on a name too long)
        real = target.resolve()
        folders = {path.parent for path in layout.images}
        inside = {folder for folder in folders if folder.resolve().is_relative_to(real)}
        return SplitList(split, owner, {path for path in layout.images if path.parent in inside})
    if target.suffix.lower() == ".txt" and os.path.isfile(target):  # noqa: PTH113
        return _read_list(target, split, owner, layout, index)
    return None
