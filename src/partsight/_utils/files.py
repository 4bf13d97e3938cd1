"""Writing files and folders whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a path to make a file or folder at. It takes `target`'s place if the block succeeds.

    Whatever is at `target` is replaced, so callers first decide whether it may be.
    """
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    # Not from mkdtemp, whose owner-only rights would stay on the result on Windows.
    scratch = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    scratch.mkdir()
    draft = scratch / "new" / target.name
    try:
        draft.parent.mkdir()
        yield draft
        _flush(draft)
        if draft.is_dir() and target.is_dir():
            _swap_folders(draft, target, aside=scratch / "old")
        else:
            draft.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _flush(draft: Path) -> None:
    # Without this, a power cut can leave the new name on a file that is still empty.
    for path in (draft, *draft.rglob("*")):
        if path.is_file() and not path.is_symlink() and os.access(path, os.W_OK):
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _swap_folders(draft: Path, target: Path, aside: Path) -> None:
    target.rename(aside)
    try:
        draft.rename(target)
    except BaseException:
        aside.rename(target)
        raise
