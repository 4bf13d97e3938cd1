"""Where the commands print: results on standard output, progress and messages on standard error."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from partsight._utils.guard import STANDARD_OUTPUT

if TYPE_CHECKING:
    from partsight.data.dataset import Dataset

Item = TypeVar("Item")

# Class and file names are users' text: "[red]" or ":nut:" in one must print as it is.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def for_summary(*outputs: Path | None) -> Console:
    """The console for readable results, which give way when records take standard output."""
    return err if STANDARD_OUTPUT in outputs else out


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """The items, with a progress bar on a terminal."""
    # Redirecting would send JSON that is bound for standard output to the bar's console.
    with Progress(console=err, transient=True, redirect_stdout=False, disable=not err.is_terminal) as bar:
        yield from bar.track(items, total or None, description=description)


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
