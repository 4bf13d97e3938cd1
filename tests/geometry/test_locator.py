from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from partsight.errors import ImageError
from partsight.geometry.difference import compare
from partsight.geometry.frame_quality import unusable
from partsight.geometry.homography import corners_of, transform
from tests.geometry.pieces import SILVER, board, grain, in_other_light, locator_of, photograph, worst_error


@pytest.fixture(scope="module")
def many():
    return locator_of(*(board(seed) for seed in range(40)))


@pytest.mark.parametrize("seed", range(12))
def test_a_piece_is_found_in_any_pose_and_other_light_to_a_fraction_of_a_pixel(seed):
    rng = np.random.default_rng(seed)
    piece = (board, grain)[seed % 2](seed)
    pose = (
        rng.uniform(-180, 180),
        rng.uniform(-30, 30, 2),
        rng.uniform(0.88, 1.12),
        rng.uniform(-0.05, 0.05, 2),
    )
    photo, truth = photograph(piece, *pose, margin=100)
    (fit,) = locator_of(piece).locate(in_other_light(photo))
    assert worst_error(fit, truth) < 0.5


def test_a_large_picture_is_as_exact():
    piece = board(1, (2400, 1500))
    photo, truth = photograph(piece, 4, (31.3, -20.6), 1.01, (0.02, 0), margin=100)
    (fit,) = locator_of(piece).locate(photo)
    assert worst_error(fit, truth) < 0.3


def test_the_pose_is_the_move_of_the_centre_and_a_clockwise_turn():
    locator = locator_of(board(0))
    pose = locator.locate(photograph(board(0), 20, (12, -7), 1.05)[0])[0].pose
    assert (pose.x, pose.y, pose.degrees) == pytest.approx((12, -7, 20), abs=0.1)
    assert pose.scale == pytest.approx(1.05, abs=0.002)
    turned = cv2.rotate(board(0), cv2.ROTATE_90_CLOCKWISE)
    assert locator.locate(turned)[0].pose.degrees == pytest.approx(90, abs=0.1)


@pytest.mark.parametrize(("scale", "degrees"), [(0.5, 0), (2, 0), (0.6, 70), (1.5, -130)])
def test_a_camera_of_another_resolution_is_borne(scale, degrees):
    piece = board(2, (600, 480))
    photo = photograph(piece, degrees, margin=90 if degrees else 0)[0]
    photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    (fit,) = locator_of(piece).locate(photo)
    assert (fit.pose.scale, fit.pose.degrees) == pytest.approx((scale, degrees), abs=0.05)


def test_straight_tracks_without_keypoints_are_not_slid_along():
    piece = np.full((300, 300, 3), 255, np.uint8)
    piece[40:52] = piece[70:74] = piece[200:230] = 0
    (fit,) = locator_of(piece).locate(np.roll(piece, 3, axis=0))
    assert (fit.pose.x, fit.pose.y) == pytest.approx((0, 3), abs=0.2)


def test_a_large_defect_does_not_pull_the_fit():
    photo, truth = photograph(cv2.circle(board(3), (120, 120), 60, (0, 0, 0), -1), 30, margin=70)
    assert worst_error(locator_of(board(3)).locate(photo)[0], truth) < 0.5


@pytest.mark.parametrize(("index", "degrees"), [(0, 0), (17, 0), (23, 135), (39, -80)])
def test_the_right_one_of_many_references_is_picked(many, index, degrees):
    photo = photograph(board(index), degrees, (9, 14), margin=60 if degrees else 0)[0]
    assert [fit.reference.name for fit in many.locate(photo)] == [f"{index}.png"]
    assert many.best(photo).reference.name == f"{index}.png"


@pytest.mark.parametrize(
    "photo",
    [board(99), board(0)[:, ::-1].copy(), grain(0), board(0) * 0, board(0)[:1], board(0)[:40, :40].copy()],
    ids=["other design", "mirrored", "texture", "black", "one row", "a corner"],
)
def test_what_is_not_the_piece_matches_nothing(many, photo):
    assert locator_of(board(0)).locate(photo) == []
    assert many.best(photo) is None


@pytest.mark.parametrize("shift", [0, 25])
def test_a_symmetric_piece_gives_each_of_its_fits(shift):
    half = board(4, (180, 240))
    piece = photograph(np.hstack([half, half[::-1, ::-1]]), shift=(shift, 0), margin=40, seed=1)[0]
    fits = locator_of(piece).locate(photograph(piece, 10, margin=20)[0])
    assert sorted(round(fit.pose.degrees) for fit in fits) == [-170, 10]


def test_one_pad_settles_which_way_a_piece_lies():
    half = board(4, (180, 240))
    piece = cv2.circle(np.hstack([half, half[::-1, ::-1]]), (14, 120), 6, SILVER, -1)
    for degrees in 10, -170:
        (fit,) = locator_of(piece).locate(photograph(piece, degrees, margin=50)[0])
        assert round(fit.pose.degrees) == degrees


@pytest.mark.parametrize("others", [0, 10])
def test_twins_are_all_given_but_one_pad_tells_designs_apart(others):
    plain, padded = board(5), cv2.circle(board(5), (14, 140), 6, SILVER, -1)
    twin = photograph(plain, 180, seed=1)[0]
    locator = locator_of(plain, padded, twin, *(board(50 + seed) for seed in range(others)))
    for piece, names in (plain, {"0.png", "2.png"}), (padded, {"1.png"}):
        assert {fit.reference.name for fit in locator.locate(photograph(piece, 3, margin=20)[0])} == names


def test_an_overlapping_reference_that_hangs_out_of_the_frame_is_no_rival():
    wide = board(6, (420, 280))
    fits = locator_of(wide[:, 60:].copy(), wide[:, :360].copy()).locate(wide[:, :360].copy())
    assert [fit.reference.name for fit in fits] == ["1.png"]


def test_a_piece_partly_out_of_view_says_how_much_is_seen():
    (fit,) = locator_of(grain(7)).locate(photograph(grain(7), shift=(144, 0))[0])
    assert fit.share_in_view() == pytest.approx(0.6, abs=0.01)


def test_neither_order_nor_threads_change_a_fit(many):
    photos = [photograph(board(seed), 40 * seed, margin=50)[0] for seed in range(6)]
    alone = [many.locate(photo)[0].homography for photo in photos]
    with ThreadPoolExecutor(3) as pool:
        together = [fits[0].homography for fits in pool.map(many.locate, photos[::-1])]
    np.testing.assert_array_equal(alone, together[::-1])


def test_a_blank_reference_is_refused_alone_and_matches_nothing_among_others():
    blank = np.full((280, 360, 3), 255, np.uint8)
    with pytest.raises(ImageError, match=r"0\.png: blank"):
        locator_of(blank)
    assert locator_of(blank, board(0)).locate(blank) == []


@pytest.mark.parametrize("seed", range(6))
def test_a_small_piece_is_followed_across_a_plain_table_and_is_all_in_view(seed):
    rng = np.random.default_rng(seed)
    bracket = np.full((110, 150, 3), SILVER, np.uint8)
    for centre, radius in ((30, 30), 12), ((115, 75), 18), ((35, 85), 7):
        cv2.circle(bracket, centre, radius, (120, 120, 120), -1, cv2.LINE_AA)
    reference, there = photograph(bracket, 5, (-150, 90), margin=280, seed=9)
    photo, here = photograph(bracket, rng.uniform(0, 360), rng.uniform(-230, 230, 2), margin=280)
    (fit,) = locator_of(reference).locate(photo)
    corners = transform(there, corners_of((150, 110)))
    assert abs(fit.to_photo(corners) - transform(here @ np.linalg.inv(there), corners)).max() < 1
    assert fit.share_in_view() == pytest.approx(1)
    assert compare(photo, fit).heat().max() < 0.4
    assert unusable(photo, fit) is None


def assembly(seed, design=0):
    """Printed parts, of which those on the right sit up to three pixels off their places."""
    printed = grain(design, (368, 288))
    rgb, rng = printed[4:-4, 4:-4].copy(), np.random.default_rng(seed)
    for top, left in np.mgrid[:280:70, 120:360:60].reshape(2, -1).T:
        y, x = (top + 4, left + 4) + rng.choice([-3, -2, 2, 3], 2) * bool(seed)
        rgb[top : top + 70, left : left + 60] = printed[y : y + 70, x : x + 60]
    return rgb


@pytest.mark.parametrize("seed", range(1, 4))
def test_an_assembly_is_found_though_its_parts_never_sit_twice_alike(seed):
    locator = locator_of(assembly(0))
    photo, truth = photograph(assembly(seed), 30 * seed, margin=90)
    (fit,) = locator.locate(photo)
    assert worst_error(fit, truth) < 8
    # As much of another design fits rigidly, but play does not find the rest.
    other = np.hstack([assembly(0)[:, :120], assembly(seed, design=1)[:, 120:]])
    assert locator.locate(photograph(other, 30 * seed, margin=90)[0]) == []
