from itertools import product
from math import sqrt

import torch
from torch.testing import assert_close

from partsight.models.ssd.default_boxes import default_boxes
from tests.models.by_hand import centred


def test_the_8732_boxes_are_those_of_the_voc_variant_unclipped():
    limits, wanted = (30, 60, 111, 162, 213, 264, 315), []
    for level, (cells, step) in enumerate([(38, 8), (19, 16), (10, 32), (5, 64), (3, 100), (1, 300)]):
        least, most = limits[level : level + 2]
        shapes = [(least, least), (sqrt(least * most),) * 2]
        for ratio in (2, 3) if cells in (19, 10, 5) else (2,):
            wide = least * sqrt(ratio), least / sqrt(ratio)
            shapes += [wide, wide[::-1]]
        for row, column, shape in product(range(cells), range(cells), shapes):
            wanted.append(centred((column + 0.5) * step, (row + 0.5) * step, *shape))
    assert len(wanted) == 8732
    assert_close(default_boxes(), torch.tensor(wanted), atol=1e-4, rtol=0)
