"""The files that give names to YOLO's class numbers."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from partsight.data.formats.annotations import Unreadable
from partsight.data.formats.parsing import (
    as_dict,
    as_list,
    ascii_head,
    class_name,
    number,
    read_json,
    read_lines,
    read_yaml,
    shown,
)
from partsight.errors import DatasetError

YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (*YAML_SUFFIXES, ".names", ".labels")
FILE_NAMES = ("classes.txt", "labels.txt", "names.txt", "class_names.txt", "classes.txt.txt", "notes.json")
NUMBERED = re.compile(r"(\d{1,6})(?:\s*[:,;=]\s*|\s+)(.+)")


@dataclass(frozen=True, eq=False)
class ClassList:
    file: Path
    names: dict[int, str]
    keypoint_values: int = 0  # how many follow the box in a row of a pose data set


def may_list_classes(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or path.name.lower() in FILE_NAMES


def agreed_list(paths: Iterable[Path]) -> ClassList | None:
    """The classes that these files give, if any does. They must not contradict each other."""
    lists = [found for path in paths if may_list_classes(path) and (found := _read(path))]
    if not lists:
        return None
    # Label Studio's classes.txt is not always in the order of the numbers, which its notes.json gives.
    numbered = [set(each.names.values()) for each in lists if each.file.suffix.lower() == ".json"]
    lists = [
        each for each in lists if each.file.name != "classes.txt" or set(each.names.values()) not in numbered
    ]
    fullest = max(lists, key=lambda each: (len(each.names), each.keypoint_values))
    for other in lists:
        if differing := sorted(other.names.items() - fullest.names.items()):
            index, name = differing[0]
            raise DatasetError(
                f"Class {index} is {name!r} in {other.file}, but {fullest.names.get(index)!r} in "
                f"{fullest.file}. Give the right one of these files as the data set, or remove the other."
            )
    return fullest


def _read(path: Path) -> ClassList | None:
    try:
        if path.suffix.lower() in YAML_SUFFIXES:
            found = _from_yaml(path)
        elif path.suffix.lower() == ".json":
            found = _from_label_studio(path)
        else:
            found = _from_lines(path)
    except Unreadable as fault:
        raise DatasetError(f"{path}: {fault}") from None
    return found if found and found.names else None


def _from_lines(path: Path) -> ClassList:
    lines = [line for _, line in read_lines(path)]
    numbered = [match for line in lines if (match := NUMBERED.fullmatch(line))]
    if [int(match[1]) for match in numbered] == list(range(len(lines))):
        lines = [match[2] for match in numbered]
    return ClassList(path, dict(enumerate(map(class_name, lines))))


def _from_yaml(path: Path) -> ClassList | None:
    try:
        document = read_yaml(path)
    except Unreadable:
        if path.stem.lower() == "data" or re.search(r"(?i)\bnames\W*:", ascii_head(path)):
            raise
        return None  # another program's file, such as OpenCV's calibration in its own dialect
    settings = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    if (names := settings.get("names")) is None:
        return None
    if not isinstance(names, dict | list):
        raise Unreadable(f"names is {shown(names)}. Make it a list, such as [nut, bolt].")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    shape = as_list(settings.get("kpt_shape", [0]), "kpt_shape")[:2]
    return ClassList(path, _by_number(pairs), math.prod(int(number(side, "kpt_shape")) for side in shape))


def _from_label_studio(path: Path) -> ClassList | None:
    document = read_json(path)
    if not isinstance(document, dict) or "categories" not in document:
        return None
    categories = (as_dict(each, "a category") for each in as_list(document["categories"], "categories"))
    return ClassList(path, _by_number((each.get("id"), each.get("name")) for each in categories))


def _by_number(pairs: Iterable[tuple[object, object]]) -> dict[int, str]:
    return dict(sorted((int(number(key, "a class number")), class_name(name)) for key, name in pairs))
