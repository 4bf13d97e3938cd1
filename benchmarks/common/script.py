"""What every script needs: its parser, a folder to work in, and a way to say what it lacks."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path


class Missing(SystemExit):
    """A data set or a program is not there. It ends a script with its message, and without a traceback."""


def parser_for(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)


def require(*packages: str) -> None:
    if absent := [name for name in packages if not find_spec(name)]:
        raise Missing(f"It needs {' and '.join(absent)}, which this Python does not have installed.")


@contextmanager
def workplace(keep: Path | None = None) -> Iterator[Path]:
    """The folder `keep`, or else one that is deleted afterwards."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
