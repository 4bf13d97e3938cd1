"""The table around a piece takes no part, unless it may hold a piece or a part of one."""

import cv2
import numpy as np
import pytest

from partsight.geometry.difference import compare
from partsight.geometry.fit import Fit
from partsight.geometry.pairing import upright
from partsight.geometry.references import Reference
from partsight.training.reference_limits import difference_limits, measure_piece
from tests.geometry.pieces import SILVER, board, grain, locator_of, photograph

PIECE, WHITE = board(0, (240, 160)), (255, 255, 255)


def on_table(piece=PIECE, seed=0):
    """The piece lies from (200, 200) to (440, 360), or a little off."""
    return photograph(piece, 0.5 * seed, (seed, -seed), margin=200, seed=seed)[0]


def marked(rgb, x=100):
    cv2.line(rgb, (x, 480), (x + 15, 490), (0, 0, 0), 1)
    return cv2.circle(rgb, (x, 80), 7, WHITE, -1)


def limits_of(locator, photos):
    return difference_limits([measure_piece(each, locator.best(each)) for each in photos])


def heat_of(locator, photo, limits=None):
    return min(compare(photo, fit).heat(limits).max() for fit in locator.locate(photo))


@pytest.fixture(scope="module")
def taught():
    locator = locator_of(on_table())
    return locator, limits_of(locator, [on_table(seed=seed) for seed in range(1, 5)])


def test_marks_on_either_table_change_no_pose_limit_or_verdict(taught):
    clean, limits = taught
    locator, photo = locator_of(marked(on_table())), marked(on_table(seed=5), 500)
    assert limits_of(locator, [marked(on_table(seed=seed), 110 * seed) for seed in range(1, 5)]) == limits
    assert heat_of(locator, photo, limits) < 1
    ours, theirs = locator.best(photo), clean.best(on_table(seed=5))
    np.testing.assert_array_equal(clean.best(photo).homography, theirs.homography)
    extent = ours.reference.extent  # a mark in the reference may move the zone by a pixel
    np.testing.assert_allclose(ours.to_photo(extent), theirs.to_photo(extent), atol=0.05)
    assert ours.similarity == pytest.approx(theirs.similarity, abs=1e-4)


def test_a_burr_outside_the_outline_is_compared_and_shown_but_a_mark_is_not(taught):
    locator, limits = taught
    photo = cv2.circle(marked(on_table()), (452, 280), 4, WHITE, -1)
    assert heat_of(locator, photo, limits) > 1
    picture = upright(photo, locator.best(photo))
    assert picture[280, 452].min() > 240
    np.testing.assert_array_equal(picture[:160], on_table()[:160])


@pytest.mark.parametrize("rows", [160, 40])
@pytest.mark.parametrize("piece", [PIECE, grain(0, (240, 160)) // 2 + 75], ids=["bright", "pale"])
def test_a_second_piece_is_compared_and_shown(piece, rows):
    locator, photo = locator_of(on_table(piece)), on_table(piece, 1)
    limits = limits_of(locator, [on_table(piece, seed) for seed in range(2, 6)])
    assert locator.references[0].zone is not None
    photo[:rows, 200:440] = piece[-rows:]
    assert heat_of(locator, photo, limits) > 1
    shown = upright(photo, Fit.of_itself(locator.references[0]))
    assert np.corrcoef(shown[:rows, 200:440].ravel(), piece[-rows:].ravel())[0, 1] > 0.8


def test_a_plain_piece_of_another_colour_is_not_taken_for_other_light():
    silver, brass = (np.full_like(PIECE, colour) for colour in (SILVER, (215, 180, 90)))
    assert heat_of(locator_of(on_table(silver)), on_table(brass, 1)) > 1


@pytest.mark.parametrize(
    "add",
    [
        lambda rgb: cv2.rectangle(rgb, (440, 240), (580, 320), (127, 127, 127), -1),
        lambda rgb: cv2.rectangle(rgb, (60, 60), (580, 500), (127, 127, 127), 12),
        lambda rgb: cv2.circle(rgb, (560, 280), 22, SILVER, -1),
        lambda rgb: cv2.line(rgb, (440, 280), (580, 280), SILVER, 1),
    ],
    ids=["pale tab", "pale rim", "part of a kit", "thin pin"],
)
def test_no_part_of_a_piece_is_taken_for_table(add):
    reference = Reference.from_rgb("a.png", add(on_table()))
    assert reference.zone_mask(reference.size)[280, 580]


def test_a_woven_belt_and_a_soft_shadow_are_table():
    y, x = np.mgrid[:560, :640]
    belt = 8 * np.sin(x / 1.5) * np.sin(y / 1.5) - 40 * np.exp(
        -(((x - 470) / 70) ** 2) - ((y - 380) / 70) ** 2
    )
    belt[200:360, 200:440] = 0
    reference = Reference.from_rgb("a.png", (on_table() + belt[..., None]).astype(np.uint8))
    assert abs(np.array(cv2.boundingRect(reference.zone)) - [177, 177, 286, 206]).max() < 25


def test_a_reference_that_the_piece_fills_has_no_table():
    assert Reference.from_rgb("a.png", board(0)).zone is None
