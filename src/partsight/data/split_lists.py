"""The files that list a split's images: VOC's ImageSets, data.yaml, and Darknet's obj.data and train.txt."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from partsight.data.formats.class_lists import YAML_SUFFIXES
from partsight.data.formats.parsing import read_lines, read_yaml
from partsight.data.formats.records import Unreadable
from partsight.data.layout import Layout, absolute
from partsight.data.pairing import ImageIndex, stated_path
from partsight.data.split_names import split_mentioned, split_named
from partsight.errors import DatasetError

PER_CLASS_ROW = re.compile(r".+\s(-1|0|1)")


@dataclass
class SplitList:
    name: str  # such as trainval
    owner: Path  # the folder that it speaks for
    images: set[Path] = field(default_factory=set)
    missing: list[str] = field(default_factory=list)  # the places that name an image that is not there


def split_lists(layout: Layout, index: ImageIndex, label_files: set[Path]) -> Iterator[SplitList]:
    chosen = layout.chosen_list
    only = chosen if chosen and chosen.suffix.lower() in YAML_SUFFIXES else None
    for path in [only] if only else layout.context:
        suffix = path.suffix.lower()
        try:
            if suffix in (*YAML_SUFFIXES, ".data"):
                for split, entry in _described(path):
                    yield _follow(entry, split, layout.root if only else path.parent, layout, index)
            elif suffix == ".txt" and path not in label_files and (owner := _list_owner(path)):
                found = _read_list(path, path.stem.lower(), owner, layout, index)
                # A file that only has "test" somewhere in its name, and names no image, is something else.
                if found.images or split_named(path.stem):
                    yield found
        except Unreadable as fault:
            raise DatasetError(f"{path}: {fault}") from None


def _list_owner(path: Path) -> Path | None:
    parent, grandparent = path.parent, path.parent.parent
    if grandparent.name.lower() == "imagesets":  # the other folders there are for VOC's other tasks
        return grandparent.parent if parent.name.lower() == "main" else None
    if parent.name.lower() == "imagesets":
        return grandparent
    return parent if split_mentioned(path.stem) and "readme" not in path.stem.lower() else None


def _read_list(path: Path, name: str, owner: Path, layout: Layout, index: ImageIndex) -> SplitList:
    found = SplitList(name, owner)
    lines = read_lines(path)
    if "_" in path.stem and all(PER_CLASS_ROW.fullmatch(line) for _, line in lines):  # aeroplane_train.txt
        return found

    def find(image: str) -> list[Path]:
        return index.best(index.by_name(image.strip('"'), owner / path.name, split_mentioned(name)))

    for number, line in lines:
        fields = line.split()  # the name may be followed by a flag, or by the path of its label file
        if images := find(line) or (find(fields[0]) if len(fields) == 2 else []):
            found.images.update(images)
        else:
            found.missing.append(f"{layout.shown(path)}, line {number}")
    return found


def _described(path: Path) -> Iterator[tuple[str, str]]:
    """The splits and their paths in a data.yaml, or in Darknet's obj.data."""
    if path.suffix.lower() == ".data":
        settings = {
            key.strip(): value for _, line in read_lines(path) for key, _, value in [line.partition("=")]
        }
    else:
        try:
            settings = read_yaml(path)
        except Unreadable:
            return  # If it is the set's own, reading its classes has refused it already.
    for key, value in settings.items() if isinstance(settings, dict) else ():
        if split := split_named(key):
            entries = value if isinstance(value, list) else [value]
            yield from ((split, entry) for entry in entries if isinstance(entry, str) and entry.strip())


def _follow(entry: str, split: str, owner: Path, layout: Layout, index: ImageIndex) -> SplitList:
    """The images of a folder or list. Its path is often another machine's, so the longest tail counts."""
    parts = [part for part in stated_path(entry).parts if part not in ("/", "..")]
    # Cut down to "images", a missing test/images would claim the whole set.
    shortest = 2 if len(parts) > 1 and split_mentioned(parts[-2]) and not split_mentioned(parts[-1]) else 1
    for start in range(len(parts) - shortest + 1):
        target = absolute(owner.joinpath(*parts[start:]))
        if os.path.isdir(target):  # noqa: PTH112 (Path.is_dir raises on a name too long)
            real = target.resolve()
            folders = {path.parent for path in layout.images}
            inside = {folder for folder in folders if folder.resolve().is_relative_to(real)}
            return SplitList(split, owner, {path for path in layout.images if path.parent in inside})
        if target.suffix.lower() == ".txt" and os.path.isfile(target):  # noqa: PTH113
            return _read_list(target, split, owner, layout, index)
    return SplitList(split, owner)
