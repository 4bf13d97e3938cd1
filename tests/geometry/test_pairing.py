import numpy as np
import pytest

from partsight.geometry.fit import Fit
from partsight.geometry.pairing import halves, paired
from partsight.geometry.references import Reference
from partsight.runtime.preprocessing import MEAN_COLOUR, Preprocessing, region
from tests.geometry.pieces import board, in_other_light, photograph


@pytest.mark.parametrize("scale", [0.4, 1, 1.5])
def test_the_reference_takes_the_pieces_place_and_light(scale):
    rgb, homography = photograph(board(0), 25, (6, -9), margin=70)
    rgb = in_other_light(rgb)
    fit = Fit(Reference.from_rgb("a.png", board(0)), homography, rgb.shape[1::-1])
    frame = Preprocessing(scale=scale).apply(rgb)
    piece, reference = halves(paired(frame, fit))
    assert (piece == frame).all()
    assert (reference[:8, :8] == frame[:8, :8]).all()  # the table
    assert np.abs(piece.astype(int) - reference).mean() < 3


def test_a_part_of_a_photograph_has_that_part_of_the_reference():
    reference = Reference.from_rgb("a.png", board(1))
    part = board(1)[40:200, 30:250].copy()
    assert (halves(paired(part, Fit.of_itself(reference).within(30, 40, 250, 200)))[1] == part).all()


@pytest.mark.parametrize("corner", [(-3, -2), (2, 1), (6, 5), (-20, 0), (0, 30)])
def test_a_region_of_a_pair_is_that_of_the_padded_picture(corner):
    pair = np.random.default_rng(0).integers(0, 256, (8, 9, 6), np.uint8)
    padded = np.full((88, 89, 6), 2 * MEAN_COLOUR, np.uint8)
    padded[40:48, 40:49] = pair
    assert (region(pair, corner, (5, 4)) == padded[40 + corner[1] :, 40 + corner[0] :][:4, :5]).all()
