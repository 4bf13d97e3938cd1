"""Where a data set's files lie."""

import os
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from partsight.data.formats.class_lists import YAML_SUFFIXES, may_list_classes
from partsight.data.formats.parsing import read_yaml
from partsight.data.formats.records import Unreadable
from partsight.data.limits import MAX_FILES, MAX_FOLDER_DEPTH
from partsight.data.split_names import split_named
from partsight.errors import DatasetError
from partsight.images import IMAGE_SUFFIXES

LABEL_FOLDERS = {"labels", "label", "annotations", "annotation", "ann", "anns", "xml", "xmls", "json", "txt"}
IMAGE_FOLDERS = {"images", "image", "jpegimages", "img", "imgs", "photos", "pictures"}
LABEL_SUFFIXES = (".xml", ".json", ".txt")
SYSTEM_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
MASK_FOLDERS = {"segmentationclass", "segmentationobject"}  # VOC's; these are not photographs


@dataclass(frozen=True)
class Layout:
    """All paths are absolute."""

    source: Path  # what the user named
    root: Path  # the folder of the whole set: the source, or the one that it is the labels of
    image_root: Path
    label_files: list[Path]  # all that may hold labels
    context: list[Path]  # all that may list classes or splits
    images: list[Path]
    chosen_list: Path | None = None  # the data.yaml or class list that the user named
    partial: bool = False  # the source is only some of the root's labels, so other images may have theirs

    def shown(self, path: Path) -> str:
        """A path as messages give it."""
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)


def lay_out(source: Path, images: Path | None) -> Layout:
    source = absolute(source)
    if not source.exists():
        raise DatasetError(
            f"{source} does not exist. Give a folder of labelled images, or an annotation file."
        )
    if images is not None and not images.is_dir():
        raise DatasetError(f"--images {images} is not a folder. Give the folder that holds the photographs.")

    chosen_list = source if source.is_file() and _describes_a_set(source) else None
    labels_at = _described_folder(source) if chosen_list else source
    if labels_at.is_file() and labels_at.suffix.lower() not in LABEL_SUFFIXES:
        raise DatasetError(
            f"{source} is not an annotation file (.json, .xml or data.yaml). "
            "Give the data set's folder; if this is an archive, unpack it first."
        )
    root = labels_at if labels_at.is_dir() else labels_at.parent
    # With the images elsewhere, a file's neighbours are not needed, and may be a whole home folder.
    files = walk(root) if images is None or labels_at.is_dir() else files_in(root)
    label_files = _with_suffix(files, LABEL_SUFFIXES) if labels_at.is_dir() else [labels_at]

    if not label_files and images is None and (twin := _labels_of_images(root)):
        return lay_out(twin, images=root)
    if not _with_suffix(files, IMAGE_SUFFIXES) and (whole := _set_of_labels(root)):
        root = whole
        files = walk(root) if images is None else sorted({*files, *_lists_in(root)})

    image_root = root if images is None else absolute(images)
    found = _with_suffix(files if images is None else walk(image_root), IMAGE_SUFFIXES)
    return Layout(source, root, image_root, label_files, files, found, chosen_list, partial=root != labels_at)


def folders_of_set(source: Path, images: Path | None) -> list[Path]:
    """The folders that make up a set, into which nothing may be written."""
    if images is None:
        return [lay_out(source, None).root]
    return [source, images]


def absolute(path: Path) -> Path:
    """Without "..", yet with links left as they are: a link's name is the one that the user sees."""
    return Path(os.path.normpath(path.absolute()))


def walk(root: Path) -> list[Path]:
    """Every visible file under a folder, sorted. Linked folders are followed, each folder once."""
    files: list[Path] = []
    seen = set()
    waiting = deque([(root, 0)])
    while waiting:
        folder, depth = waiting.popleft()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        if depth > MAX_FOLDER_DEPTH or len(files) > MAX_FILES:
            raise DatasetError(
                f"{root} has folders more than {MAX_FOLDER_DEPTH} deep or more than {MAX_FILES:,} files. "
                "Give the data set's own folder."
            )
        for entry in _entries(folder):
            if _is_file(entry):
                files.append(folder / entry.name)
            elif entry.is_dir() and entry.name.lower() not in SYSTEM_FOLDERS | MASK_FOLDERS:
                # Links wait, so that a folder is known by its own name where it has two.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(
                    (folder / entry.name, depth + 1)
                )
    return sorted(files, key=lambda path: path.parts)


def files_in(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _entries(folder) if _is_file(entry)]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(
                (each for each in entries if not each.name.startswith(".")), key=lambda each: each.name
            )
    except OSError as error:
        raise DatasetError(f"{folder} cannot be listed ({error.strerror}). Check its permissions.") from None


def _is_file(entry: os.DirEntry[str]) -> bool:
    # A broken link counts, so that it is reported rather than overlooked.
    return (entry.is_symlink() and not Path(entry).exists()) or entry.is_file()


def _with_suffix(files: list[Path], suffixes: tuple[str, ...] | frozenset[str]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in suffixes]


def _describes_a_set(path: Path) -> bool:
    return may_list_classes(path) or path.suffix.lower() == ".data"


def _described_folder(description: Path) -> Path:
    """The folder that data.yaml's `path` gives, if that exists on this machine, or else the file's own."""
    try:
        settings = read_yaml(description) if description.suffix.lower() in YAML_SUFFIXES else None
    except Unreadable as fault:
        raise DatasetError(f"{description}: {fault}") from None
    stated = settings.get("path") if isinstance(settings, dict) else None
    here = description.parent
    if not isinstance(stated, str) or any(here.glob("*/labels")) or (here / "labels").is_dir():
        return here
    folder = absolute(here / stated.replace("\\", "/"))
    return folder if os.path.isdir(folder) else here  # noqa: PTH112 (Path.is_dir raises on a name too long)


def _set_of_labels(folder: Path) -> Path | None:
    """The set's folder, given its Annotations, labels or labels/train."""
    labels = folder.parent if split_named(folder.name) else folder
    return labels.parent if labels.name.lower() in LABEL_FOLDERS else None


def _labels_of_images(folder: Path) -> Path | None:
    """The labels' folder, given a set's JPEGImages, images or images/train."""
    for each in (folder, folder.parent):
        if each.name.lower() in IMAGE_FOLDERS:
            twins = (each.parent / name / folder.relative_to(each) for name in ("labels", "Annotations"))
            return next((twin for twin in twins if twin.is_dir()), None)
    return None


def _lists_in(root: Path) -> list[Path]:
    lists = root / "ImageSets"
    return files_in(root) + (walk(lists) if lists.is_dir() else [])
