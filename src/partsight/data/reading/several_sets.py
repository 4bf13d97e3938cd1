"""Refusing a folder that holds several sets of labels, with a way to select each."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from partsight.data.formats.class_lists import may_list_classes
from partsight.data.reading.layout import LABEL_FOLDERS, Layout
from partsight.data.split_names import SPLITS, split_mentioned
from partsight.errors import DatasetError


def several_sets(layout: Layout, sets: Mapping[str, Collection[Path]]) -> DatasetError:
    """`sets` has the label files of each set, under a few words that describe it."""
    holders = Counter(folder for files in sets.values() for folder in _folders_above(files))
    shared = {folder for folder, count in holders.items() if count > 1}
    with_images = _folders_above(layout.images)
    stems = {name for image in layout.images for name in (image.stem, image.name)}
    class_lists = {path.parent: path for path in layout.context if may_list_classes(path)}

    def choices(folder: Path, held: list[Path]) -> list[str]:
        finds_images = folder in with_images or folder.name.lower() in LABEL_FOLDERS
        option = "" if finds_images and layout.image_root == layout.root else f" --images {layout.image_root}"
        lists = [class_lists[each] for each in (folder, *folder.parents) if each in class_lists]
        one_per_split = len(held) <= len(SPLITS) and all(split_mentioned(path.stem) for path in held)
        if folder not in shared:
            return [f"{folder}{option}"]
        if held[0].suffix.lower() == ".txt" and lists:
            return [f"{lists[0]}{option}"]
        if len(held) == 1 or one_per_split:
            return [f"{path}{option}" for path in held]
        return [f"{next((path for path in held if path.stem in stems), held[0])}{option}"]  # stands for all

    lines = [f"{layout.source} holds several sets of labels. Give one of these:"]
    for name, files in sets.items():
        for folder, held in _by_widest_folder(files, shared).items():
            lines += [f"  {choice}  ({name})" for choice in choices(folder, held)]
    return DatasetError("\n".join(lines))


def _folders_above(files: Collection[Path]) -> set[Path]:
    return {above for folder in {path.parent for path in files} for above in (folder, *folder.parents)}


def _by_widest_folder(files: Collection[Path], shared: set[Path]) -> dict[Path, list[Path]]:
    """Each file under the widest folder that holds none of another set's, or else under its own."""
    widest = defaultdict(list)
    for path in sorted(files):
        own_folders = [folder for folder in path.parents if folder not in shared]
        widest[own_folders[-1] if own_folders else path.parent].append(path)
    return widest
