"""Writing files and folders whole or not at all."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from partsight.errors import PartsightError

# On Windows, a virus scanner or an indexer holds a file that has just been written for a moment.
RETRY_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0, 2.0)


@contextmanager
def atomic_write(target: Path, *, replacing: Collection[str] = ()) -> Iterator[Path]:
    """Yield a path to make a file or folder at. It takes `target`'s place if the block succeeds.

    A file is replaced, so callers first ask `guard_outputs`. Of a folder, only the entries named in
    `replacing` are. All others move into the new folder, also those that were written meanwhile.
    """
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    # Not from mkdtemp, whose owner-only rights would stay on the result on Windows.
    mark = secrets.token_hex(4)
    scratch = target.with_name(f".{target.name[:100]}.{mark}.partial")
    scratch.mkdir()
    draft = scratch / target.name
    try:
        yield draft
        _flush(draft)
        try:
            if draft.is_dir() and target.is_dir():
                _swap_folders(draft, target, _beside(target, f"old-{mark}"), replacing)
            else:
                _rename(draft, target)
        except OSError as error:
            if not draft.exists():
                raise
            _rename(draft, kept := _beside(target, f"new-{mark}"))
            raise PartsightError(
                f"{target} cannot be replaced ({error.strerror}); another program may have it open. "
                f"What was to go there is in {kept}."
            ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _beside(target: Path, mark: str) -> Path:
    return target.with_name(f"{target.stem[:100]}.{mark}{target.suffix[:20]}")


def _flush(draft: Path) -> None:
    # Without this, a power cut can leave the new name on a file that is still empty.
    for path in (draft, *draft.rglob("*")):
        if path.is_file() and not path.is_symlink():
            with suppress(PermissionError), path.open("r+b") as file:  # read-only, or being scanned
                os.fsync(file.fileno())


def _rename(path: Path, target: Path) -> None:
    for pause in RETRY_PAUSES:
        with suppress(PermissionError):
            path.replace(target)
            return
        time.sleep(pause)
    path.replace(target)


def _swap_folders(draft: Path, target: Path, aside: Path, replacing: Collection[str]) -> None:
    """Put `draft` in `target`'s place. The old folder waits at `aside`, and is never deleted whole."""
    _rename(target, aside)
    try:
        for entry in aside.iterdir():
            if entry.name not in replacing and os.path.lexists(draft / entry.name):
                raise FileExistsError(errno.EEXIST, f"{entry.name} has been written into it meanwhile")
        _rename(draft, target)
    except BaseException as error:
        try:
            _rename(aside, target)
        except OSError:
            raise OSError(errno.EIO, f"{error}, and what it held is now in {aside}") from error
        raise
    for entry in list(aside.iterdir()):
        if entry.name in replacing:
            _rename(entry, draft.with_name(f"{draft.name[:100]}.old.{entry.name}"))  # to go with the scratch
        elif not os.path.lexists(target / entry.name):
            _rename(entry, target / entry.name)
    if any(aside.iterdir()):
        raise PartsightError(
            f"{target} was written to while it was replaced. Its earlier files are in {aside}."
        )
    aside.rmdir()
