"""Decoding the next picture while the network reads this one."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")

MOST_BYTES_AHEAD = 100_000_000


def one_ahead(
    items: Iterator[Item], size: Callable[[Item], int] = lambda item: getattr(item, "nbytes", 0)
) -> Iterator[Item]:
    """Each item is made in a thread while the one before is in use, unless that one is huge."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            huge = size(item) > MOST_BYTES_AHEAD
            if huge:
                yield item
            coming = pool.submit(lambda: next(items, None))
            if not huge:
                yield item
