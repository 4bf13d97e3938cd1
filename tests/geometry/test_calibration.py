import hashlib
import json

import cv2
import numpy as np
import pytest

from partsight.detections import Detections
from partsight.errors import PartsightError
from partsight.geometry.calibration import Calibration, undistorted
from partsight.geometry.chessboard import calibrate
from partsight.geometry.homography import scaling, shifting, transform, turning
from partsight.images import save_image
from tests.geometry.pieces import board

SIZE = 640, 480
SQUARE_MM = 10


def table(degrees=0, tilt=(0, 0), distortion=0):
    """From pixels to millimetres, at a quarter of one for each pixel in the middle."""
    tilting = np.vstack([np.eye(3)[:2], [*np.divide(tilt, SIZE), 1]])
    homography = turning(degrees) @ scaling(0.25, 0.25) @ tilting @ shifting(-320, -240)
    return lambda pixels: transform(homography, undistorted(pixels, SIZE, distortion))


def chessboard(to_mm, extent=(-50, -40, 50, 40), wave=0):
    pixels = (np.indices((2 * SIZE[1], 2 * SIZE[0]))[::-1].transpose(1, 2, 0) + 0.5) / 2
    mm = to_mm(pixels)
    mm = mm + wave * np.sin(mm[..., ::-1] / 9)
    dark = ((mm // SQUARE_MM).sum(axis=2) % 2 == 0) & (mm > extent[:2]).all(2) & (mm < extent[2:]).all(2)
    grey = cv2.GaussianBlur(np.where(dark, 30, 220).astype(np.uint8), (0, 0), 1.5)
    return cv2.cvtColor(cv2.resize(grey, SIZE, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2RGB)


def worst_length(calibration, to_mm):
    """The worst relative error of long distances all over the frame."""
    ends = np.random.default_rng(0).uniform(0, 1, (2, 200, 2)) * SIZE
    found, true = (np.linalg.norm(np.subtract(*each(ends)), axis=1) for each in (calibration.to_mm, to_mm))
    return abs(found / true - 1).max()


@pytest.fixture(scope="module")
def photo():
    return chessboard(table(20))


@pytest.fixture(scope="module")
def calibration(photo):
    return calibrate(photo, SQUARE_MM)


@pytest.mark.parametrize(
    ("to_mm", "extent"),
    [
        (table(), (-50, -40, 50, 40)),
        (table(33, (0.2, -0.1)), (-50, -40, 50, 40)),
        (table(-8, (0, 0.1)), (0, -200, 200, 20)),
        (table(100, (0.05, 0), distortion=0.12), (-200, -200, 200, 200)),
    ],
    ids=["square on", "slanted", "running off the frame", "wide lens"],
)
def test_lengths_are_right_all_over_the_frame(to_mm, extent):
    calibration = calibrate(chessboard(to_mm, extent), SQUARE_MM)
    assert worst_length(calibration, to_mm) < 0.004
    assert calibration.error_mm < 0.03


def test_covered_corners_are_left_out(photo, calibration):
    covered = calibrate(cv2.circle(photo.copy(), (420, 280), 50, (150, 110, 40), -1), SQUARE_MM)
    assert calibration.corners == 63
    assert 50 < covered.corners < 63
    assert worst_length(covered, table(20)) < 0.002


def test_places_count_from_the_frames_corner_however_the_board_lay(calibration):
    np.testing.assert_allclose(
        calibration.to_mm([[0, 0], [400, 0], [40, 200]]), [[0, 0], [100, 0], [10, 50]], atol=0.1
    )


def test_a_disc_has_its_diameter_under_perspective():
    to_mm = table(0, (0.3, 0.3))
    calibration = calibrate(chessboard(to_mm), SQUARE_MM)
    pixels = np.mgrid[400:640:0.25, 0:200:0.25].reshape(2, -1).T
    disc = pixels[np.linalg.norm(to_mm(pixels) - [50, -35], axis=1) < 10]
    sizes, _ = calibration.measure(np.r_[disc.min(axis=0), disc.max(axis=0)][None])
    np.testing.assert_allclose(sizes, [[20, 20]], atol=0.15)


def test_records_gain_sizes_and_places(calibration):
    boxes = np.array([[40, 80, 120, 100], [8, 8, 8, 8]], np.float32)
    found = Detections(boxes, np.ones(2, np.float32), np.zeros(2, int), ("nut",))
    first, point = calibration.records(found)
    assert first["size_mm"] + first["centre_mm"] == pytest.approx([20, 5, 20, 22.5], abs=0.1)
    assert point["size_mm"] == [0, 0]
    assert calibration.records(found[:0]) == []


def test_wavy_paper_shows_in_the_error_and_then_is_refused():
    assert calibrate(chessboard(table(), wave=0.1), SQUARE_MM).error_mm == pytest.approx(0.12, abs=0.04)
    with pytest.raises(PartsightError, match="flat"):
        calibrate(chessboard(table(), wave=0.5), SQUARE_MM)


@pytest.mark.parametrize("picture", [board(0), board(0) * 0, board(0)[:1]])
def test_a_picture_without_a_board_is_refused(picture):
    with pytest.raises(PartsightError, match="no chessboard"):
        calibrate(picture, SQUARE_MM)


@pytest.mark.parametrize("side", [0, -1, float("nan"), float("inf")])
def test_a_square_needs_a_size(photo, side):
    with pytest.raises(PartsightError, match="A square cannot be"):
        calibrate(photo, side)


def test_another_frame_size_is_refused(calibration):
    assert calibration.refusal(SIZE) is None
    assert (
        calibration.refusal((480, 640)) == "the frame is 480x640 pixels, but the calibration is for 640x480"
    )


def test_the_hash_is_that_of_the_file_also_after_an_editor_saved_it(calibration, tmp_path):
    path = tmp_path / "table.json"
    calibration.save(path)
    assert (
        calibration.sha256 == Calibration.load(path).sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    )
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Calibration.load(path).homography == calibration.homography
    assert Calibration.load(path).sha256 == hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2, "lens": []}, "newer Partsight"),
        ({"homography": [[1, 0, 0], [1, 0, 0], [0, 0, 1]]}, "not a calibration"),
        ({"homography": [[1, 0, 0], [0, 1, 0], [-0.01, 0, 1]]}, "not a calibration"),
        ({"square_mm": "ten"}, "square_mm"),
    ],
)
def test_a_damaged_file_is_refused(calibration, tmp_path, change, message):
    (tmp_path / "table.json").write_text(json.dumps(calibration.model_dump() | change))
    with pytest.raises(PartsightError, match=message):
        Calibration.load(tmp_path / "table.json")


def test_the_command_reports_its_error_and_replaces_only_a_calibration(cli, photo, tmp_path):
    save_image(tmp_path / "board.png", photo)
    (tmp_path / "notes.json").write_text("{}")
    command = "calibrate", tmp_path / "board.png", "--square-mm", SQUARE_MM, "--out"
    for _ in range(2):
        ran = cli(*command, tmp_path / "table.json")
        assert ran.status == 0
        assert "Error at the corners: 0.0" in ran.out
    assert Calibration.load(tmp_path / "table.json").mm_per_pixel == pytest.approx(0.25, rel=0.001)
    assert cli(*command, tmp_path / "notes.json").status == cli(*command, tmp_path / "board.png").status == 2
    assert (tmp_path / "notes.json").read_text() == "{}"
