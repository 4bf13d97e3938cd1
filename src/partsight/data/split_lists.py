"""The files that list a split's images: VOC's ImageSets, data.yaml, and Darknet's obj.data and train.txt."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from partsight.data.formats.class_lists import YAML_SUFFIXES
from partsight.data.formats.parsing import read_lines, read_yaml
from partsight.data.formats.records import Unreadable
from partsight.data.layout import Layout, absolute
from partsight.data.pairing import ImageIndex, stated_path
from partsight.data.split_names import split_mentioned, split_named
from partsight.errors import DatasetError

PER_CLASS_ROW = re.compile(r".+\s(-1|0|1)")


def split_lists(
    layout: Layout, index: ImageIndex, label_files: set[Path]
) -> Iterator[tuple[str, Path, set[Path]]]:
    """Each list's name, the folder that it speaks for, and its images."""
    chosen = layout.chosen_list
    only = chosen if chosen and chosen.suffix.lower() in YAML_SUFFIXES else None
    for path in [only] if only else layout.context:
        suffix = path.suffix.lower()
        try:
            if suffix in (*YAML_SUFFIXES, ".data"):
                owner = layout.root if only else path.parent
                for split, entry in _described(path):
                    yield split, owner, _images_at(entry, owner, layout, index)
            elif suffix == ".txt" and path not in label_files and (folder := _list_owner(path)):
                yield path.stem.lower(), folder, _listed_images(path, folder, index)
        except Unreadable as fault:
            raise DatasetError(f"{path}: {fault}") from None


def _list_owner(path: Path) -> Path | None:
    parent, grandparent = path.parent, path.parent.parent
    if grandparent.name.lower() == "imagesets":  # the other folders there are for VOC's other tasks
        return grandparent.parent if parent.name.lower() == "main" else None
    if parent.name.lower() == "imagesets":
        return grandparent
    return parent if split_mentioned(path.stem) and "readme" not in path.stem.lower() else None


def _listed_images(path: Path, owner: Path, index: ImageIndex) -> set[Path]:
    lines = [line.strip('"') for _, line in read_lines(path)]
    if "_" in path.stem and all(map(PER_CLASS_ROW.fullmatch, lines)):  # VOC's aeroplane_train.txt
        return set()

    def find(name: str) -> list[Path]:
        return index.best(index.by_name(name, owner / path.name, split_mentioned(path.stem)))

    images = set()
    for line in lines:
        fields = line.split()  # the name may be followed by a flag, or by the path of its label file
        images.update(find(line) or (find(fields[0]) if len(fields) == 2 else ()))
    return images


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


def _images_at(entry: str, owner: Path, layout: Layout, index: ImageIndex) -> set[Path]:
    """The images of a folder or list. Its path is often another machine's, so the longest tail counts."""
    parts = [part for part in stated_path(entry).parts if part not in ("/", "..")]
    # Cut down to "images", a missing test/images would claim the whole set.
    shortest = 2 if len(parts) > 1 and split_mentioned(parts[-2]) and not split_mentioned(parts[-1]) else 1
    for start in range(len(parts) - shortest + 1):
        target = absolute(owner.joinpath(*parts[start:]))
        if os.path.isdir(target):  # noqa: PTH112 (Path.is_dir raises on a name too long)
            inside = {
                folder
                for folder in {path.parent for path in layout.images}
                if folder.resolve().is_relative_to(target.resolve())
            }
            return {path for path in layout.images if path.parent in inside}
        if target.suffix.lower() == ".txt" and os.path.isfile(target):  # noqa: PTH113
            return _listed_images(target, owner, index)
    return set()
