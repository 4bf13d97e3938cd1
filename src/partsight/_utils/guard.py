"""The one overwrite guard: an output replaces an earlier one of its own kind, and nothing else."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from partsight.errors import PartsightError

STANDARD_OUTPUT = Path("-")


@dataclass(frozen=True)
class Kind:
    """A kind of output, and how an earlier one is known."""

    noun: str  # completes "... is not"
    recognises: Callable[[Path], bool]  # is asked only about a path that exists
    suffixes: tuple[str, ...] = ()  # of which the name must end in one
    is_folder: bool = False  # which is put in place whole


NEW_FOLDER = Kind("an empty folder", lambda path: path.is_dir() and not any(path.iterdir()), is_folder=True)


def guard_outputs(*outputs: tuple[Path | None, Kind], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work, outputs that would destroy something or that cannot be written.

    An input that is a folder is never written into. Whatever is None is passed over.
    """
    given = [(path, kind) for path, kind in outputs if path]
    _keep_apart([path for path, _ in given])
    files = [(path, kind) for path, kind in given if path != STANDARD_OUTPUT]
    if files:
        _spare_inputs([path for path, _ in files], [path for path in inputs if path])
    for path, kind in files:
        _require_own_kind(path, kind)
        _require_writable(path, kind)


def _keep_apart(outputs: list[Path]) -> None:
    places: dict[Path, Path] = {}
    for path in outputs:
        if (place := path.resolve()) in places:
            raise PartsightError(f"Two outputs would go to {path}. Give each its own name.")
        places[place] = path
    for place, path in places.items():
        if outer := next(filter(None, map(places.get, place.parents)), None):
            raise PartsightError(f"{path} would lie in another output, {outer}. Put it outside.")


def _spare_inputs(outputs: list[Path], inputs: list[Path]) -> None:
    folders = {path.resolve() for path in inputs if path.is_dir()}
    existing = {_identity(path): path for path in outputs if path.is_file()}
    for path in outputs:
        if inside := folders & {(real := path.resolve()), *real.parents}:
            raise PartsightError(
                f"{path} is inside {min(inside)}, which is an input and is never written to. "
                "Choose a place outside it."
            )
    for path in inputs if existing else ():
        if path.is_file() and (output := existing.get(_identity(path))):
            raise PartsightError(f"{output} is an input, and is left as it is. Write somewhere else.")


def _require_own_kind(path: Path, kind: Kind) -> None:
    if kind.suffixes and path.suffix.lower() not in kind.suffixes:
        raise PartsightError(f"{path} cannot be {kind.noun}. End its name in {' or '.join(kind.suffixes)}.")
    if path.is_dir() and not kind.is_folder:
        raise PartsightError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not kind.recognises(path):
        raise PartsightError(
            f"{path} is there already and is not {kind.noun}, so it is left as it is. Choose another name."
        )


def _require_writable(path: Path, kind: Kind) -> None:
    if kind.is_folder and (Path.cwd().is_relative_to(path.resolve()) or os.path.ismount(path)):
        raise PartsightError(
            f"{path} is the working folder or a mount point. Name a new one, such as {path / 'out'}."
        )
    if not path.exists():
        nearest = next(filter(Path.exists, path.absolute().parents), path)
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise PartsightError(f"{path} cannot be written, as {nearest} is not a folder open for writing.")


def _identity(path: Path) -> tuple[int, int]:
    """A file's device and inode, since links and case-blind file systems give one file many paths."""
    status = path.stat()
    return status.st_dev, status.st_ino
