"""Where the commands print: results on standard output, progress and messages on standard error."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table

from partsight.files import written_whole

if TYPE_CHECKING:
    from partsight.data.dataset import Dataset

STANDARD_OUTPUT = Path("-")

# Class and file names are users' text: "[red]" or ":nut:" in one must print as it is.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def for_summary(json_file: Path | None) -> Console:
    """The console for readable results, which give way when JSON takes standard output."""
    return err if json_file == STANDARD_OUTPUT else out


@contextmanager
def json_lines(target: Path | None) -> Iterator[Callable[[Any], None]]:
    """Yield a function that writes one JSON value as a line to a `--json` target, if there is one."""
    if target is None:
        yield lambda value: None
    elif target == STANDARD_OUTPUT:
        yield lambda value: print(json.dumps(value), file=sys.stdout, flush=True)
    else:
        with written_whole(target) as draft, draft.open("w", encoding="utf-8") as file:
            yield lambda value: print(json.dumps(value), file=file)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """A table of one column of names and then figures."""
    result = Table(box=SIMPLE_HEAD, pad_edge=False)
    for column, heading in enumerate(headings):
        result.add_column(heading, justify="right" if column else "left", overflow="fold")
    for row in rows:
        result.add_row(*map(str, row))
    return result


def say_what_was_read(dataset: "Dataset") -> None:
    err.print(
        f"Read {len(dataset)} images with {dataset.class_counts().sum()} objects "
        f"of {len(dataset.classes)} classes ({dataset.format})."
    )
    for kind, count in Counter(note.kind for note in dataset.notes).items():
        err.print(f"  {kind}: {count}")
