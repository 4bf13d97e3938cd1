from itertools import product
from math import sqrt

import numpy as np
import pytest

from partsight.models.faster_rcnn.anchors import (
    BASELINE_SCALES,
    SMALL_PART_SCALES,
    anchor_shapes,
    coverage,
    fit_scales,
)
from tests.models.by_hand import centred, iou

FIFTEEN = (32, *SMALL_PART_SCALES)


@pytest.mark.parametrize(
    ("scales", "stated"), [(BASELINE_SCALES, (128, 256, 512)), (SMALL_PART_SCALES, (64, 128, 256, 512))]
)
def test_each_scale_comes_in_three_ratios(scales, stated):
    wanted = [(scale / sqrt(ratio), scale * sqrt(ratio)) for scale in stated for ratio in (0.5, 1, 2)]
    np.testing.assert_allclose(anchor_shapes(scales), wanted)


@pytest.mark.parametrize(
    ("scales", "wanted"),
    [(BASELINE_SCALES, [0.07, 0.29]), (SMALL_PART_SCALES, [0.29, 0.76]), (FIFTEEN, [0.76, 0.76])],
)
def test_coverage_of_the_smallest_and_largest_workpieces(scales, wanted):
    assert coverage(np.array([[30, 40], [60, 80]]), scales) == pytest.approx(wanted, abs=0.005)


def test_fifteen_anchors_cover_a_small_part_by_0_61_over_the_grid():
    anchors = [centred(0, 0, *shape) for shape in anchor_shapes(FIFTEEN)]
    places = product(np.linspace(0, 8, 17), repeat=2)
    best = [max(iou(centred(x, y, 30, 40), anchor) for anchor in anchors) for x, y in places]
    assert (min(best), np.mean(best), max(best)) == pytest.approx((0.43, 0.61, 0.76), abs=0.01)


def test_fitted_scales_find_the_sizes_that_there_are():
    sizes = np.repeat([10, 24, 60, 200], 20)[:, None] * np.tile([0.95, 1 / 0.95], 40)[:, None]
    assert fit_scales(sizes * [0.8, 1.25]) == [10, 24, 60, 200]


@pytest.mark.parametrize("count", [1, 9])
def test_objects_of_one_size_get_one_scale(count):
    assert fit_scales(np.tile([18.0, 32.0], (count, 1))) == [24]
