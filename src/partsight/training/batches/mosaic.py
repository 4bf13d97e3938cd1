"""Packing rectangles into a square, so that a step's pixels show many objects and little floor."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Place(NamedTuple):
    left: int
    top: int
    width: int
    height: int


def pack(sizes: Sequence[Sequence[int]], side: int, least: int) -> Iterator[tuple[int | None, Place]]:
    """Cover a square with some of the (width, height) `sizes`, taken in order as far as they fit.

    Gives each one's index and its place, which takes in any strip beside it that is narrower than `least`.
    A gap that none fits has no index.
    """
    waiting, free = list(range(len(sizes))), [Place(0, 0, side, side)]
    while free:
        left, top, across, down = room = free.pop()
        index = next((each for each in waiting if sizes[each][0] <= across and sizes[each][1] <= down), None)
        if index is None:
            yield None, room
            continue
        waiting.remove(index)
        width, height = sizes[index]
        width, height = across if across - width < least else width, down if down - height < least else height
        yield index, Place(left, top, width, height)
        # One straight cut, which leaves the larger remainder whole.
        whole_row = down - height > across - width
        below = Place(left, top + height, across if whole_row else width, down - height)
        beside = Place(left + width, top, across - width, height if whole_row else down)
        free += [rest for rest in (below, beside) if rest.width and rest.height]
