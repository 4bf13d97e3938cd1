"""Where a data set's files lie."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from partsight._utils import folders
from partsight.data.formats.annotations import Unreadable
from partsight.data.formats.class_lists import YAML_SUFFIXES, may_list_classes
from partsight.data.formats.parsing import ascii_head, read_yaml
from partsight.data.formats.unread import unread_format
from partsight.data.reading.mask_files import MASK_FOLDER, masks_among
from partsight.data.split_names import split_named
from partsight.errors import DatasetError
from partsight.images import IMAGE_SUFFIXES, PICTURE_SUFFIXES

LABEL_FOLDERS = {"labels", "label", "annotations", "annotation", "ann", "anns", "xml", "xmls", "json", "txt"}
IMAGE_FOLDERS = {"images", "image", "jpegimages", "img", "imgs", "photos", "pictures"}
LABEL_SUFFIXES = (".xml", ".json", ".txt")
# Ultralytics' runs, and the drawn copies of LabelMe's converters.
TOOL_OUTPUTS = re.compile(
    r"(^|/)(runs/(detect|segment|obb|pose|classify|track|[\w-]+/exp\d*)|predict\d*"
    r"|(Annotations|Segmentation(Class|Object))?Visualization)/"
)


@dataclass(frozen=True)
class Layout:
    """All paths are absolute."""

    source: Path  # what the user named
    root: Path  # the folder of the whole set: the source, or the one that it is the labels of
    image_root: Path
    label_files: list[Path]  # all that may hold labels
    context: list[Path]  # all that may list classes or splits
    images: list[Path]
    masks: list[Path]
    unread_images: list[Path]  # in formats such as HEIC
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
    if source.is_file() and (problem := unread_format(source)):
        raise DatasetError(f"{source}: {problem}")
    if labels_at.is_file() and labels_at.suffix.lower() not in LABEL_SUFFIXES:
        raise DatasetError(
            f"{source} is not an annotation file (.json, .xml or data.yaml). "
            "Give the data set's folder; if this is an archive, unpack it first."
        )
    root = labels_at if labels_at.is_dir() else labels_at.parent
    # With the images elsewhere, a file's neighbours are not needed, and may be a whole home folder.
    files = _walk(root) if images is None or labels_at.is_dir() else folders.files_in(root)
    label_files = _with_suffix(files, LABEL_SUFFIXES) if labels_at.is_dir() else [labels_at]

    if not label_files and images is None and (twin := _labels_of_images(root)):
        return lay_out(twin, images=root)
    if images is None and source.is_dir() and (twin := _images_of_masks(root)):
        return lay_out(root, images=twin)
    if not _with_suffix(files, IMAGE_SUFFIXES) and (whole := _set_of_labels(root)):
        root = whole
        files = _walk(root) if images is None else sorted({*files, *_lists_in(root)})

    image_root = root if images is None else absolute(images)
    beside_images = files if images is None else _walk(image_root)
    found = _with_suffix(beside_images, IMAGE_SUFFIXES)
    # A folder that is given with its images elsewhere may itself be the masks' folder.
    unread = _with_suffix(beside_images, PICTURE_SUFFIXES - IMAGE_SUFFIXES)
    pictures = sorted({*found, *unread, *_with_suffix(files, PICTURE_SUFFIXES)})
    masks = masks_among(pictures, root if image_root.is_relative_to(root) else root.parent)
    found = sorted(set(found) - set(masks), key=lambda path: path.parts)
    unread = sorted(set(unread) - set(masks))
    if labels_at.is_file() and any(labels_at.stem in (image.stem, image.name) for image in found):
        # One image's label file stands for its kind, which tells apart two formats in one folder.
        label_files = _with_suffix(folders.files_in(labels_at.parent), (labels_at.suffix.lower(),))
    return Layout(
        source,
        root,
        image_root,
        label_files,
        files,
        found,
        masks,
        unread,
        chosen_list,
        partial=root != labels_at,
    )


def places_of(source: Path, images: Path | None) -> list[Path]:
    """The files and folders of the data set that `source` and `images` would read, for `guard_outputs`."""
    layout = lay_out(source, images)
    places = [layout.source, *([] if images is None else [images])]
    places += {path.parent for path in (*layout.images, *layout.masks)}  # which links may put anywhere
    # An annotation file may lie in any folder, and so may a folder that happens to be called "labels".
    alone = layout.label_files == [layout.source] and layout.source.parent == layout.root
    if not alone:
        places += {path.parent for path in layout.label_files}
    holds_images = bool(layout.images) and layout.image_root.is_relative_to(layout.root)
    is_home = layout.root == Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises without one)
    if not layout.partial or (holds_images and not is_home and not (alone and images)):
        places.append(layout.root)
    else:
        places += [path for path in layout.context if path != layout.source and _may_hold_labels(path)]
    return places


def absolute(path: Path) -> Path:
    """Without "..", yet with links left as they are: a link's name is the one that the user sees."""
    return Path(os.path.normpath(path.absolute()))


def _walk(root: Path) -> list[Path]:
    """Without the predictions and drawn copies that tools leave in the folder where they ran."""
    files = folders.walk(root)
    parents = {path.parent for path in files}
    runs = {each for each in parents if TOOL_OUTPUTS.search(f"{each.relative_to(root).as_posix()}/")}
    trainings = {path.parent for path in files if path.name in ("args.yaml", "opt.yaml")}
    runs |= {each.parent for each in parents if each.name == "weights"} & trainings - {root}
    return [path for path in files if path.parent not in runs]


def _may_hold_labels(path: Path) -> bool:
    """False for what a command wrote there earlier, and may replace."""
    if path.suffix.lower() == ".json":
        return bool(re.search(r'"(categories|shapes|annotations|file_name|licenses)"\s*:', ascii_head(path)))
    return path.suffix.lower() in LABEL_SUFFIXES or _describes_a_set(path)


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
    """The labels' folder, given a set's JPEGImages, images or images/train, or the test of MVTec AD."""
    if split_named(folder.name) and (truth := folder.parent / "ground_truth").is_dir():
        return truth if any((folder / kind.name).is_dir() for kind in truth.iterdir()) else None
    for each in (folder, folder.parent):
        if each.name.lower() in IMAGE_FOLDERS:
            twins = (
                each.parent / name / folder.relative_to(each) for name in ("labels", "Annotations", "masks")
            )
            return next((twin for twin in twins if twin.is_dir()), None)
    return None


def _images_of_masks(folder: Path) -> Path | None:
    twin = folder.parent / "images"
    return (
        twin
        if "mask" in folder.name.lower() and MASK_FOLDER.fullmatch(folder.name) and twin.is_dir()
        else None
    )


def _lists_in(root: Path) -> list[Path]:
    lists = root / "ImageSets"
    return folders.files_in(root) + (_walk(lists) if lists.is_dir() else [])
