"""Markdown tables on standard output, a row at a time."""

from collections.abc import Iterable


def header(*titles: object) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: object) -> None:
    texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def tally(outcomes: Iterable[bool]) -> str:
    """How many are true, as in "3 of 40"."""
    outcomes = list(outcomes)
    return f"{sum(outcomes):,} of {len(outcomes):,}"
