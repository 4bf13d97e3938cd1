import numpy as np

from partsight.drawing.heat import draw_heat

GREY = np.full((80, 200, 3), 100, np.uint8)


def test_heat_well_under_the_limit_leaves_a_plain_copy():
    picture = draw_heat(GREY, np.random.default_rng(0).uniform(0, 0.7, (5, 7)))
    assert picture is not GREY
    assert np.array_equal(picture, GREY)


def test_the_tint_lies_over_its_cell_and_the_piece_shows_through():
    heat = np.zeros((4, 10))
    heat[1, 7], heat[3, 0] = np.inf, np.nan
    picture = draw_heat(GREY, heat)
    rows, columns = np.nonzero((picture != GREY).any(axis=2))
    assert (rows.mean(), columns.mean()) == (29.5, 149.5)
    assert (GREY == 100).all()
    assert (draw_heat(GREY + 40, heat)[30, 150] - picture[30, 150] >= 19).all()


def test_more_heat_is_redder_whatever_else_the_map_holds():
    pixels = [draw_heat(GREY, np.full((1, 1), heat))[0, 0].astype(int) for heat in (0.8, 1, 1.3, 2)]
    assert (np.diff([red - green for red, green, _ in pixels]) > 0).all()
