"""Where the commands print: results on standard output, progress and messages on standard error."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from partsight.errors import PartsightError
from partsight.files import written_whole

if TYPE_CHECKING:
    from partsight.data.dataset import Dataset

STANDARD_OUTPUT = Path("-")
Item = TypeVar("Item")

# Class and file names are users' text: "[red]" or ":nut:" in one must print as it is.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def for_summary(json_file: Path | None) -> Console:
    """The console for readable results, which give way when JSON takes standard output."""
    return err if json_file == STANDARD_OUTPUT else out


@contextmanager
def json_lines(target: Path | None) -> Iterator[Callable[[Any], None]]:
    """Yield a function that writes one JSON value as a line to a `--json` target, if there is one."""
    from partsight.images import IMAGE_SUFFIXES

    if target is None:
        yield lambda value: None
    elif target == STANDARD_OUTPUT:
        yield lambda value: print(json.dumps(value), file=sys.stdout, flush=True)
    elif target.is_dir():
        raise PartsightError(f"{target} is a folder. Give --json the name of a file.")
    elif target.suffix.lower() in IMAGE_SUFFIXES:  # `--json *.jpg` would destroy the first photograph
        raise PartsightError(f"--json takes the name of a file to write, and {target} is an image's.")
    else:
        # A pipe or a device is written to, never replaced.
        place = nullcontext(target) if target.exists() and not target.is_file() else written_whole(target)
        with place as draft, draft.open("w", encoding="utf-8") as file:
            yield lambda value: print(json.dumps(value), file=file)


def tracked(items: Sequence[Item], description: str) -> Iterator[Item]:
    """The items, with a progress bar on a terminal."""
    # Redirecting would send JSON that is bound for standard output to the bar's console.
    with Progress(console=err, transient=True, redirect_stdout=False, disable=not err.is_terminal) as bar:
        yield from bar.track(items, description=description)


def quoted(path: Path) -> str:
    """A path as it must be typed in a command."""
    return subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(str(path))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """A table of one column of names and then figures."""
    result = Table(box=SIMPLE_HEAD, pad_edge=False)
    for column, heading in enumerate(headings):
        result.add_column(heading, justify="right" if column else "left", overflow="fold")
    for row in rows:
        result.add_row(*map(str, row))
    return result


def say_what_was_read(dataset: "Dataset") -> None:
    err.print("\n".join(dataset.in_words()))
