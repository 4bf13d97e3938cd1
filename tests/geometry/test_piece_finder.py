import cv2
import numpy as np
import pytest

from partsight.geometry.homography import resizing, transform
from partsight.geometry.piece_finder import PieceFinder
from partsight.training.anomaly.finding import learn_finder, odd_place, piece_limits
from tests.geometry.pieces import grain
from tests.training.anomaly.keys import SIZE, belt, key, noisy, placing, pose, with_key

ENDS, VIEW = np.array([[-70.0, 0], [64, 0]]), (224, 112)


@pytest.fixture(scope="module")
def finder():
    return PieceFinder.from_bytes(learn_finder([key(seed) for seed in range(16)]).to_bytes())


@pytest.fixture(scope="module")
def limits(finder):
    return piece_limits([finder.find(key(seed)) for seed in range(16)], may_turn=False)


def ends_in_view(finder, seed, frame):
    to_view = finder.find(frame).to_view(SIZE, (1, 1))
    return transform(finder.window @ to_view @ placing(*pose(seed)), ENDS) * SIZE[0] / finder.size[0]


@pytest.mark.parametrize("faults", [{}, {"head": False}, {"lump": True}], ids=["good", "missing", "added"])
def test_every_pose_gives_one_view_also_with_a_part_missing_or_added(finder, faults):
    usual = ends_in_view(finder, 0, key(0))
    for seed in range(100, 120):
        assert ends_in_view(finder, seed, key(seed, **faults)) == pytest.approx(usual, abs=1.5)


def test_other_light_does_not_move_it(finder):
    shaded = key(30) * np.linspace(0.7, 1.2, SIZE[0])[:, None]
    assert ends_in_view(finder, 30, shaded.clip(0, 255).astype(np.uint8)) == pytest.approx(
        ends_in_view(finder, 30, key(30)), abs=1
    )


def test_a_bent_pin_stays_in_the_view_and_a_speck_does_not(finder):
    def view(frame):
        return finder.cut_out(frame, finder.find(key(40)), VIEW).astype(int)

    speck = transform(placing(*pose(40)), np.array([[-5.0, -28]]))[0].round().astype(int).tolist()
    assert np.abs(view(cv2.circle(key(40), speck, 1, (255, 255, 255), -1)) - view(key(40))).max() < 25
    assert (view(key(40, pin=(-4, -14))) - view(key(40))).max() > 100


def test_heat_goes_back_to_where_a_plain_loop_puts_it(finder):
    piece, cells = finder.find(key(50)), np.arange(1, 99, dtype=np.float32).reshape(7, 14)
    over_frame = piece.map_to_frame(cells, SIZE)
    to_cells, agreed = piece.to_view(SIZE, (14, 7)) @ resizing(over_frame.shape[::-1], SIZE), []
    for row, column in np.ndindex(over_frame.shape):
        x, y = np.floor(transform(to_cells, np.array([[column + 0.5, row + 0.5]]))[0]).astype(int)
        agreed.append(over_frame[row, column] == (cells[y, x] if 0 <= x < 14 and 0 <= y < 7 else 0))
    assert np.mean(agreed) > 0.995
    assert {*cells.flat} <= {*over_frame.flat}


@pytest.mark.parametrize(
    ("places", "why"),
    [
        ([], "no piece"),
        ([(50, 180)], "out of the frame"),
        ([(240, 100), (240, 260)], "beside the piece"),
        ([(240, 160), (240, 205)], "beside the piece"),
    ],
    ids=["absent", "cut off", "doubled", "touching"],
)
def test_what_is_not_one_whole_piece_is_told(finder, limits, places, why):
    frame = belt(0)
    for at in places:
        with_key(frame, 0, at)
    assert why in odd_place(finder.find(noisy(frame)), limits)


def test_a_turn_is_odd_only_if_good_pieces_lie_one_way_round(finder, limits):
    assert [odd_place(finder.find(key(seed)), limits) for seed in range(60, 70)] == [None] * 10
    one_way = piece_limits([finder.find(key(seed, turns=8)) for seed in range(16)], may_turn=False)
    assert odd_place(finder.find(key(70, turns=8)), one_way) is None
    assert "another way round" in odd_place(finder.find(noisy(with_key(belt(0), 180, (240, 180)))), one_way)


@pytest.mark.parametrize(
    "places", [[(0, (50, 180))], [(0, (240, 100)), (0, (240, 260))], [(180, (240, 180))]]
)
def test_a_few_odd_frames_among_the_good_ones_widen_no_limit(finder, places):
    frame = belt(0)
    for each in places:
        with_key(frame, *each)
    odd, usual = finder.find(noisy(frame)), [finder.find(key(seed, turns=8)) for seed in range(21)]
    assert odd_place(odd, piece_limits([*usual, odd, odd, odd], may_turn=False))


def test_a_texture_and_a_kit_have_no_piece_to_find():
    assert learn_finder([grain(seed, SIZE) for seed in range(12)]) is None
    kits = [with_key(with_key(belt(seed), seed, (130, 100)), -seed, (330, 260)) for seed in range(12)]
    assert learn_finder([noisy(each) for each in kits]) is None
