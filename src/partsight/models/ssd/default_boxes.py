"""The 8732 default boxes of SSD300's VOC variant, in input pixels and unclipped."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from partsight.models.layers.grid import boxes_around, cell_centres

INPUT_SIDE = 300


class BoxMap(NamedTuple):
    cells: int  # along a side
    step: int
    least: int
    most: int
    ratios: tuple[int, ...]

    @property
    def shapes(self) -> list[tuple[float, float]]:
        between = math.sqrt(self.least * self.most)
        shapes = [(self.least, self.least), (between, between)]
        for root in map(math.sqrt, self.ratios):
            shapes += [(self.least * root, self.least / root), (self.least / root, self.least * root)]
        return shapes

    def boxes(self) -> Tensor:
        return boxes_around(cell_centres(self.cells, self.cells, self.step), torch.tensor(self.shapes))


MAPS = (
    BoxMap(38, 8, 30, 60, (2,)),
    BoxMap(19, 16, 60, 111, (2, 3)),
    BoxMap(10, 32, 111, 162, (2, 3)),
    BoxMap(5, 64, 162, 213, (2, 3)),
    BoxMap(3, 100, 213, 264, (2,)),
    BoxMap(1, 300, 264, 315, (2,)),
)


def default_boxes() -> Tensor:
    return torch.cat([box_map.boxes() for box_map in MAPS])
