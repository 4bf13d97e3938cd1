"""Which split a set itself gives each image: by lists, data.yaml, file names and folder names."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from partsight.data.formats.annotations import Record
from partsight.data.reading.image_matching import ImageIndex
from partsight.data.reading.layout import Layout
from partsight.data.reading.split_lists import SplitList, split_lists
from partsight.data.split_names import SPLITS, has_twins, latest, split_mentioned, split_named
from partsight.errors import DatasetError


@dataclass(frozen=True)
class StatedSplits:
    of: dict[Path, str | None]  # for each image
    lists: dict[str, set[Path]]  # the images of each list, by its name
    unlisted: set[Path]  # labelled images that the set's lists pass over
    contested: set[Path]  # images that the lists put in two splits
    missing: list[str]  # the places in the lists and in data.yaml that name no image of the set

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
    if elsewhere := sorted(records.keys() - set(layout.images)):  # embedded in labels, or outside the folder
        index = ImageIndex([*layout.images, *elsewhere], layout.image_root, layout.root)
    found = list(split_lists(layout, index, {record.file for record in records.values() if record}))
    lists: dict[str, set[Path]] = {}
    for each in found:
        lists.setdefault(each.name, set()).update(each.images)
    governed = {each.owner for each in found if each.images and split_mentioned(each.name) == "train"}
    members = _members(lists)
    by_folder = _by_folder(layout, records)
    of = {
        image: latest(
            [by_folder[image], record.split if record else None, *(s for s in members if image in members[s])]
        )
        for image, record in records.items()
    }
    listed = set().union(*lists.values())
    unlisted = {
        image
        for image, record in records.items()
        if record and not of[image] and image not in listed and not governed.isdisjoint(record.file.parents)
    }
    # An export calls everything "train" by default, so the source's own name is weighed against a lone
    # split inside it. A folder that holds several splits is a whole set, whatever it is called.
    if len(set(of.values()) - {None}) < 2:
        of = {image: latest([split, _own_split(layout)]) for image, split in of.items()}
    if any(records[image] and not of[image] for image in records.keys() - listed - unlisted):
        _refuse_lists_in_vain(found)
    train, val, test = (members.get(split, set()) for split in SPLITS)
    contested = (test & (train | val)) | (val & lists.get("train", set()))
    missing = list(dict.fromkeys(place for each in found for place in each.missing))
    return StatedSplits(of, lists, unlisted, contested, missing)


def _refuse_lists_in_vain(lists: list[SplitList]) -> None:
    for each in lists:
        if each.file and each.missing and not each.images and split_mentioned(each.name) in ("val", "test"):
            raise DatasetError(
                f"No name in {each.file} matches an image, so the images that it holds back would be "
                "trained on. Give one image's file name on each line, or remove the list."
            )


def _members(lists: Mapping[str, set[Path]]) -> dict[str, set[Path]]:
    members: dict[str, set[Path]] = defaultdict(set)
    for name, images in lists.items():
        if images and (split := split_mentioned(name)):
            members[split] |= images
    # Tools that insist on a validation list are often given the training list again. That says nothing.
    if list(members.values()).count(members.get("train", set())) > 1:
        return {split: images for split, images in members.items() if images != members["train"]}
    return members


def _own_split(layout: Layout) -> str | None:
    source = layout.source
    beside_its_images = source.parent == layout.root
    own = split_mentioned(source.stem) if layout.label_files == [source] and not beside_its_images else None
    return own or split_named(source.name) or split_named(layout.root.name)


def _by_folder(layout: Layout, records: Mapping[Path, Record | None]) -> dict[Path, str | None]:
    # The name of the folder given with --images counts too.
    named_apart = layout.image_root != layout.root and split_named(layout.image_root.name)
    image_root = layout.image_root.parent if named_apart else layout.image_root
    chains = {
        image: (_folders(image_root, image), _folders(layout.root, record.file) if record else ())
        for image, record in records.items()
    }

    def read(loosely: bool) -> dict[Path, str | None]:
        return {image: latest(_of_folders(each, loosely) for each in pair) for image, pair in chains.items()}

    # Alone, "bolts_test" or "test_rig" may be any folder. Beside "bolts_train" or "bolts" it is a split.
    loose = read(loosely=True)
    names = {name for folders, _ in chains.values() for name in folders}
    return loose if len(set(loose.values()) - {None}) > 1 or has_twins(names) else read(loosely=False)


def _of_folders(folders: tuple[str, ...], loosely: bool) -> str | None:
    # Inside train/, "stress_test" is only a kind of photograph.
    above_splits = takewhile(lambda name: not split_named(name), folders) if loosely else ()
    return latest([*map(split_named, folders), *map(split_mentioned, above_splits)])


def _folders(root: Path, path: Path) -> tuple[str, ...]:
    return path.parts[len(root.parts) : -1] if path.parts[: len(root.parts)] == root.parts else ()
