"""Cutting a frame into overlapping tiles, so that memory does not grow with it.

Each tile owns a part of the frame, and reports the boxes whose centres lie there. The margin around that
part lets it see those objects whole; the pieces of others, at its edge, have their centres outside it.
"""

import math
from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from partsight.boxes import centres, sides

ALIGNMENT = 32  # the coarsest stride, so that a tile's cells are the whole frame's cells
LEAST_MARGIN = 64
LEAST_TILE = 64  # px that --tile may ask for
# Two tiles may each put an object's centre on the other's side of a seam. Both then report it, and
# suppression keeps one.
SLACK = 0.1  # of the box's side


class Span(NamedTuple):
    start: int
    stop: int
    own_from: float
    own_to: float


class Tile(NamedTuple):
    across: Span
    down: Span

    @property
    def corner(self) -> np.ndarray:
        return np.array([self.across.start, self.down.start])

    @property
    def size(self) -> np.ndarray:
        return np.array([self.across.stop, self.down.stop]) - self.corner

    def owns(self, boxes: np.ndarray) -> np.ndarray:
        """Which of the boxes, in pixels of the whole frame, are this tile's to report."""
        middle, slack = centres(boxes), SLACK * sides(boxes)
        first, last = (self.across.own_from, self.down.own_from), (self.across.own_to, self.down.own_to)
        return ((middle + slack >= first) & (middle - slack <= last)).all(axis=1)


def margin_for(longest_object: float) -> int:
    """Wide enough that no piece of such an object, cut off at a tile's edge, is taken for an object."""
    return max(LEAST_MARGIN, _aligned((0.5 + SLACK) * longest_object))


def free_tiles(width: int, height: int, most_pixels: int, margin: int) -> list[Tile]:
    """For a network that reads any size: the grid that repeats least work. A small frame is one tile."""
    most_pixels = max(most_pixels, (4 * margin) ** 2)
    if width * height <= most_pixels:
        return _grid(_even_spans(width, 1, margin), _even_spans(height, 1, margin))
    grids = []
    for rows in range(1, math.ceil(height / margin) + 1):
        down = _even_spans(height, rows, margin)
        room = most_pixels // down[0].stop
        if (step := (room - 2 * margin) // ALIGNMENT * ALIGNMENT) > 0:
            columns = 1 if width <= room else math.ceil((width - 2 * margin) / step)
            grids.append((_even_spans(width, columns, margin), down))
    return _grid(*min(grids, key=lambda grid: _covered(grid[0]) * _covered(grid[1])))


def fixed_tiles(width: int, height: int, side: int, margin: int) -> list[Tile]:
    """For a network that reads one square. A tile overhangs a frame that is smaller than that."""
    margin = min(margin, side // 3)

    def spans(length: int) -> list[Span]:
        count = max(1, math.ceil((length - 2 * margin) / (side - 2 * margin)))
        starts = np.linspace(0, max(0, length - side), count).round().astype(int).tolist()
        return _sharing_overlaps([(start, start + side) for start in starts])

    return _grid(spans(width), spans(height))


def _even_spans(length: int, count: int, margin: int) -> list[Span]:
    inner = max(1, length - 2 * margin)
    step = _aligned(inner / count)
    return _sharing_overlaps([(at, min(length, at + step + 2 * margin)) for at in range(0, inner, step)])


def _sharing_overlaps(ranges: Sequence[tuple[int, int]]) -> list[Span]:
    seams = [-math.inf, *((stop + start) / 2 for (_, stop), (start, _) in pairwise(ranges)), math.inf]
    return [Span(*ends, *own) for ends, own in zip(ranges, pairwise(seams), strict=True)]


def _grid(across: Sequence[Span], down: Sequence[Span]) -> list[Tile]:
    return [Tile(column, row) for row, column in product(down, across)]


def _covered(spans: Sequence[Span]) -> int:
    return sum(span.stop - span.start for span in spans)


def _aligned(length: float) -> int:
    return ALIGNMENT * math.ceil(length / ALIGNMENT)
