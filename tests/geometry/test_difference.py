import cv2
import numpy as np
import pytest

from partsight.geometry.difference import DifferenceLimits, compare
from partsight.geometry.frame_quality import unusable
from partsight.training.reference_limits import difference_limits, measure_piece
from tests.geometry.pieces import GREEN, SILVER, board, grain, in_other_light, locator_of, photograph

LOCATORS = {board: locator_of(board(0)), grain: locator_of(grain(0))}


def located(piece, seed=0, make=board, shift=(0, 0), margin=100):
    gains = np.random.default_rng(seed).uniform(0.75, 0.95, 3)
    photo = in_other_light(photograph(piece, 50 * seed, shift, margin=margin, seed=seed)[0], gains)
    return photo, LOCATORS[make].best(photo)


@pytest.mark.parametrize("make", [board, grain])
@pytest.mark.parametrize("seed", range(3))
def test_pose_blur_and_light_are_no_difference(make, seed):
    photo, fit = located(make(0), seed, make)
    assert compare(photo, fit).heat().max() < 0.4
    assert unusable(photo, fit) is None


@pytest.mark.parametrize(
    ("make", "spoil"),
    [
        (board, lambda rgb: cv2.circle(rgb, (250, 90), 18, (255, 255, 255), -1)),
        (board, lambda rgb: cv2.line(rgb, (200, 50), (300, 130), (255, 255, 255), 14)),
        (board, lambda rgb: cv2.rectangle(rgb, (200, 45), (300, 135), (110, 75, 40), -1)),
        (board, lambda rgb: cv2.rectangle(rgb, (200, 45), (300, 135), GREEN, -1)),
        (grain, lambda rgb: cv2.rectangle(rgb, (200, 45), (300, 135), (150, 130, 110), -1)),
    ],
    ids=["blob", "scratch", "stain as bright as the board", "missing tracks", "cover of the same colour"],
)
def test_a_large_difference_is_over_the_limit_where_it_is(make, spoil):
    photo, fit = located(spoil(make(0)), 1, make)
    heat = compare(photo, fit).heat()
    rows, columns = np.nonzero(heat > 1)
    places = fit.to_reference((np.c_[columns, rows] + 0.5) * photo.shape[0] / heat.shape[0])
    assert len(places)
    assert abs(places - [250, 90]).max() < 90
    assert heat[0, 0] == 0


def test_a_piece_of_another_colour_is_not_taken_for_other_light():
    assert compare(*located(board(0)[..., [1, 0, 2]])).heat().max() > 1


def fit_limits(pieces):
    return difference_limits([measure_piece(*each) for each in pieces])


def test_good_pieces_tighten_the_limits():
    limits = fit_limits(located(board(0), seed) for seed in range(6))
    speck = compare(*located(cv2.circle(board(0), (14, 140), 3, SILVER, -1), 7))
    assert speck.heat().max() < 1 < speck.heat(limits).max()
    assert all(compare(*located(board(0), seed)).heat(limits).max() < 1 for seed in range(6, 10))
    assert DifferenceLimits.model_validate_json(limits.model_dump_json()) == limits


def test_one_piece_can_only_loosen_them_and_the_reference_itself_does_nothing():
    stamped = located(cv2.circle(board(0), (250, 90), 18, (255, 255, 255), -1), shift=(36, 0), margin=0)
    limits = fit_limits([stamped])
    assert compare(*stamped).heat(limits).max() < 1
    assert (limits.spot, limits.cast, limits.in_view) == (None, DifferenceLimits().cast, 0.85)
    assert (
        fit_limits([(board(0), LOCATORS[board].best(board(0)))] * 5) == fit_limits([]) == DifferenceLimits()
    )


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 3), "blurred"),
        (lambda rgb: cv2.blur(rgb, (13, 1)), "blurred"),
        (lambda rgb: rgb // 6, "darker"),
        (lambda rgb: cv2.convertScaleAbs(rgb, alpha=3), "overexposed"),
        (lambda rgb: rgb[..., :1].repeat(3, axis=2), "grey"),
    ],
)
def test_a_frame_that_would_hide_defects_is_doubted(spoil, word):
    fit = LOCATORS[board].best(board(0))
    assert word in unusable(spoil(board(0)), fit)


@pytest.mark.parametrize("size", [(32, 32), (1200, 40), (41, 333)])
def test_the_smallest_and_narrowest_references_work(size):
    piece = grain(1, size)
    fit = locator_of(piece).best(piece)
    assert compare(piece, fit).heat().max() < 0.1
    assert unusable(piece, fit) is None
