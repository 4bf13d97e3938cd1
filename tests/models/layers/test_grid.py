from itertools import product

import torch

from partsight.models.layers.grid import boxes_around, by_box, cell_centres
from tests.models.by_hand import centred


def test_outputs_and_boxes_are_listed_in_one_order():
    shapes, outputs = [(4.0, 6.0), (10.0, 2.0)], torch.randn(1, 2 * 5, 3, 4)
    boxes, listed = boxes_around(cell_centres(3, 4, 8), torch.tensor(shapes)), by_box(outputs, 5)[0]
    places = product(range(3), range(4), range(2))
    for box, values, (row, column, shape) in zip(boxes, listed, places, strict=True):
        assert box.tolist() == centred(8 * column + 4, 8 * row + 4, *shapes[shape])
        assert values.equal(outputs[0, 5 * shape : 5 * shape + 5, row, column])
