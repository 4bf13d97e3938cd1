"""Listing the files under a folder, within limits."""

import os
from collections import deque
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from partsight.errors import DatasetError

MAX_FOLDER_DEPTH = 32
MAX_FILES = 2_000_000

# What macOS, Windows, Linux and Synology drives leave among people's photographs.
SYSTEM_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"}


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
                "Give the photographs' own folder."
            )
        for entry in _entries(folder):
            if _is_file(entry):
                files.append(folder / entry.name)
            elif entry.is_dir() and entry.name.lower() not in SYSTEM_FOLDERS:
                # Links wait, so that a folder is known by its own name where it has two.
                enqueue = waiting.append if entry.is_symlink() else waiting.appendleft
                enqueue((folder / entry.name, depth + 1))
    return sorted(files, key=lambda path: path.parts)


def files_in(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _entries(folder) if _is_file(entry)]


def common_folder(paths: Sequence[Path]) -> Path:
    """The deepest folder that holds all of these absolute paths. It has no parts if their drives differ."""
    levels = zip(*(path.parts[:-1] for path in paths), strict=False)
    return Path(*(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)))


def below_common_folder(paths: Sequence[Path]) -> list[str]:
    """What is left of each path without the folders that all of them share. A drive counts as a folder."""
    paths = [path.absolute() for path in paths]
    shared = len(common_folder(paths).parts)
    return ["/".join((path.drive.strip(":\\"), *path.parts[1:])[shared:]) for path in paths]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            visible = [each for each in entries if not each.name.startswith(".")]
            return sorted(visible, key=lambda each: each.name)
    except OSError as error:
        raise DatasetError(f"{folder} cannot be listed ({error.strerror}). Check its permissions.") from None


def _is_file(entry: os.DirEntry[str]) -> bool:
    # A broken link counts, so that it is reported rather than overlooked.
    return (entry.is_symlink() and not Path(entry).exists()) or entry.is_file()
