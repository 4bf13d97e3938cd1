"""Which split a set itself gives each image: by lists, data.yaml, file names and folder names."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from partsight.data.formats.class_lists import YAML_SUFFIXES
from partsight.data.formats.parsing import read_lines, read_yaml
from partsight.data.formats.records import Record, Unreadable
from partsight.data.layout import Layout, absolute
from partsight.data.pairing import ImageIndex, stated_path
from partsight.data.split_names import SPLITS, split_mentioned, split_named
from partsight.errors import DatasetError

PER_CLASS_ROW = re.compile(r".+\s(-1|0|1)")


@dataclass(frozen=True)
class StatedSplits:
    of: dict[Path, str | None]  # for each image
    lists: dict[str, set[Path]]  # the images of each list, by its name
    unlisted: set[Path]  # labelled images that the set's lists pass over
    contested: set[Path]  # images that the lists put in two splits

    def chosen(self, name: str, source: Path) -> set[Path]:
        """The images of a split, in any spelling, or of a list such as trainval."""
        choices = {split: {path for path, its in self.of.items() if its == split} for split in SPLITS}
        choices = {key: paths for key, paths in (self.lists | choices).items() if paths}
        key = name.lower()
        if key == "trainval" and key not in choices:
            images = choices.get("train", set()) | choices.get("val", set())
        else:
            images = choices.get(key) or choices.get(split_named(name) or "", set())
        if not images:
            remedy = (
                f"Choose from: {', '.join(sorted(choices))}."
                if choices
                else "It has none: leave out --split."
            )
            raise DatasetError(f"{source} has no split named {name!r}. {remedy}")
        return images

    def may_be_in(self, record: Record, name: str, layout: Layout) -> bool:
        """Whether labels that found no image could belong to a split, going by their file's path."""
        mentions = {record.split, *map(split_mentioned, _folders(layout.root, record.file))}
        if not record.shapes and not record.image:  # a damaged file, of which only the name is known
            mentions.add(split_mentioned(record.file.stem))
        wanted = {"train", "val"} if name.lower() == "trainval" else {split_mentioned(name)}
        return mentions == {None} or bool(wanted & mentions)


def stated_splits(layout: Layout, index: ImageIndex, records: Mapping[Path, Record | None]) -> StatedSplits:
    """`records` has every image, with its labels if it has any."""
    label_files = {record.file for record in records.values() if record}
    lists: dict[str, set[Path]] = defaultdict(set)
    governed = set()  # folders that have a list of their training images
    for name, owner, images in _lists(layout, index, label_files):
        lists[name] |= images
        if images and split_mentioned(name) == "train":
            governed.add(owner)
    members = {
        split: set().union(*(lists[name] for name in lists if split_mentioned(name) == split))
        for split in SPLITS
    }
    # Tools that insist on a validation list are often given the training list again. That says nothing.
    if repeats := [split for split in ("val", "test") if members[split] == members["train"]]:
        members |= {split: set() for split in ("train", *repeats)} if members["train"] else {}

    by_folder = _by_folder(layout, records)
    of = {}
    for image, record in records.items():
        claims = {split for split in SPLITS if image in members[split]} | {record.split if record else None}
        stated = next((split for split in reversed(SPLITS) if split in claims), None)
        of[image] = "test" if by_folder[image] == "test" else stated or by_folder[image]

    listed = set().union(*lists.values())
    unlisted = {
        image
        for image, record in records.items()
        if record and not of[image] and image not in listed and not governed.isdisjoint(record.file.parents)
    }
    # An export calls everything "train" by default, so a folder's name outranks a lone split inside it.
    own = split_named(layout.source.name) or split_named(layout.root.name)
    if own and len(set(of.values()) - {None}) < 2:
        lone = set(of.values()) - {None} if own == "train" else {"test"}
        of = {image: split if split in lone else own for image, split in of.items()}
    contested = (members["test"] & (members["train"] | members["val"])) | (members["val"] & lists["train"])
    return StatedSplits(of, dict(lists), unlisted, contested)


def _by_folder(layout: Layout, records: Mapping[Path, Record | None]) -> dict[Path, str | None]:
    def read(naming: Callable[[str], str | None]) -> dict[Path, str | None]:
        splits = {}
        for image, record in records.items():
            folders = _folders(layout.root, record.file) if record else ()
            outside = layout.image_root != layout.root
            image_folders = _folders(layout.image_root.parent if outside else layout.root, image)
            innermost = [
                next(filter(None, map(naming, each[::-1])), None) for each in (folders, image_folders)
            ]
            splits[image] = "test" if "test" in innermost else innermost[0] or innermost[1]
        return splits

    # Alone, "bolts_test" or "test_rig" may be any folder. Beside "bolts_train" it is a split.
    loose = read(split_mentioned)
    return loose if len(set(loose.values()) - {None}) > 1 else read(split_named)


def _folders(root: Path, path: Path) -> tuple[str, ...]:
    return path.parts[len(root.parts) : -1] if path.parts[: len(root.parts)] == root.parts else ()


def _lists(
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

    # A row may go on after the name, with a flag or the path of the label file.
    return {
        image
        for line in lines
        for image in find(line) or find(line.split(maxsplit=1)[0] if line.strip() else "")
    }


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
    for start in range(len(parts)):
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
