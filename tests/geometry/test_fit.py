import cv2
import numpy as np
import pytest

from partsight.geometry.fit import Fit
from partsight.geometry.homography import jacobians, shifting, size_of, transform
from partsight.geometry.polygons import area, clipped
from partsight.geometry.references import Reference
from tests.geometry.pieces import board, photograph


@pytest.fixture(scope="module")
def placed():
    photo, homography = photograph(board(0), 25, (5, 8), 1.1, (0.05, 0), margin=120)
    return photo, Fit(Reference.from_rgb("a", board(0)), homography, size_of(photo))


@pytest.mark.parametrize("shrink", [1, 2, 4])
def test_either_picture_warps_onto_the_other(placed, shrink):
    photo, fit = placed
    small, piece = (
        cv2.resize(each, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        for each in (photo, board(0))
    )
    assert cv2.absdiff(fit.warp_reference(size_of(small), fill=small), small).mean() < 2
    assert cv2.absdiff(fit.warp_photo(photo, size_of(piece)), piece).mean() < 5


def test_a_quarter_turn_maps_pixels_and_boxes_exactly():
    turn = np.array([[0, -1, 280], [1, 0, 0], [0, 0, 1.0]])
    fit = Fit(Reference.from_rgb("a", board(0)), turn, (280, 360))
    np.testing.assert_array_equal(fit.warp_reference(), np.rot90(board(0), -1))
    assert fit.boxes_to_photo(np.array([[10, 20, 50, 30]])).tolist() == [[250, 10, 260, 50]]
    assert fit.boxes_to_reference(np.array([[250, 10, 260, 50]])).tolist() == [[10, 20, 50, 30]]
    assert fit.boxes_to_photo(np.zeros((0, 4))).shape == (0, 4)


def test_a_region_is_in_view_by_its_own_share():
    fit = Fit(Reference.from_rgb("a", board(0)), shifting(-100, 0), (360, 280))
    square = np.array([[0, 0], [40, 0], [40, 40], [0, 40]])
    assert [fit.share_in_view(square + np.array([x, 0])) for x in (0, 90, 200)] == [0, 0.75, 1]


@pytest.mark.parametrize("seed", range(5))
def test_a_clipped_star_has_the_area_that_counting_pixels_gives(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 11, endpoint=False)
    star = (500 + rng.uniform(100, 490, (11, 1)) * np.c_[np.cos(angles), np.sin(angles)]).astype(np.int32)
    drawn = cv2.fillPoly(np.zeros((1000, 1000), np.uint8), [star], 1)
    assert area(clipped(star, (300, 350, 800, 620))) == pytest.approx(drawn[350:620, 300:800].sum(), rel=0.02)


def test_jacobians_are_the_slopes_of_the_map(placed):
    homography, point = placed[1].homography, np.array([40.0, 200])
    slopes = (transform(homography, point + 1e-4 * np.eye(2)) - transform(homography, point)).T / 1e-4
    np.testing.assert_allclose(jacobians(homography, point), slopes, atol=1e-5)
