"""What `detect` and `inspect` share on a terminal: a progress bar, or else Ctrl-C as the way out."""

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from partsight._utils.signals import catching_interrupt
from partsight.cli.display.console import err, tracked

if TYPE_CHECKING:
    from partsight.pipelines.results import R, Results


def following(results: "Results[R]", description: str, stop: threading.Event) -> Iterator["R"]:
    """The results under a progress bar or, if they are endless, until Ctrl-C sets their `stop`."""
    if not results.endless:
        yield from tracked(iter(results), description, results.total)
        return
    with catching_interrupt(stop, also_termination=True):
        err.print(f"{description} until Ctrl-C.")
        yield from results
    if results.dropped:
        err.print(f"Frames dropped, as they came faster than they could be read: {results.dropped}.")
