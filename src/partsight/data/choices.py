"""Refusing a folder that holds several sets of labels, with a way to select each."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from partsight.data.formats.class_lists import may_list_classes
from partsight.data.layout import LABEL_FOLDERS, Layout
from partsight.data.split_names import SPLITS, split_mentioned
from partsight.errors import DatasetError


def several_sets(layout: Layout, sets: Mapping[str, Collection[Path]]) -> DatasetError:
    """`sets` has the label files of each set, under a few words that describe it."""
    lines = [f"{layout.source} holds several sets of labels. Give one of these:"]
    for name, files in sets.items():
        shared = {
            folder for other in sets if other != name for path in sets[other] for folder in path.parents
        }
        lines += [f"  {choice}  ({name})" for choice in _choices(layout, files, shared)]
    return DatasetError("\n".join(lines))


def _choices(layout: Layout, files: Collection[Path], shared: set[Path]) -> Iterator[str]:
    """The widest folders that hold these files and none of another set's, or else the files."""
    widest: dict[Path, list[Path]] = defaultdict(list)
    for path in sorted(files):
        own_folders = [folder for folder in path.parents if folder not in shared]
        widest[own_folders[-1] if own_folders else path.parent].append(path)
    class_lists = [path for path in layout.context if may_list_classes(path)]
    with_images = {
        folder for path in {image.parent for image in layout.images} for folder in (path, *path.parents)
    }

    for folder, held in widest.items():
        finds_images = folder in with_images or folder.name.lower() in LABEL_FOLDERS
        option = "" if finds_images and layout.image_root == layout.root else f" --images {layout.image_root}"
        lists = [path for path in class_lists if folder.is_relative_to(path.parent)]
        one_per_split = len(held) <= len(SPLITS) and all(split_mentioned(path.stem) for path in held)
        if folder not in shared:
            yield f"{folder}{option}"
        elif held[0].suffix.lower() == ".txt" and lists:
            yield f"{lists[-1]}{option}"
        elif len(held) == 1 or one_per_split:
            yield from (f"{path}{option}" for path in held)
        else:
            yield f"the {held[0].suffix} files of {folder}, once the other set is moved out"
