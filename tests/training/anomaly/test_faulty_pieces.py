"""`--bad` without labels: faint dents, among specks that are allowed and stand out more."""

import json

import cv2
import numpy as np
import pytest

import partsight
from partsight.images import save_image
from tests.training.anomaly.plates import Heard, plate

RED, DENT, SMEAR = (220, 30, 30), (-45, -45, 8), (18, -15, 18)


def piece(seed, fault=None, gain=1.0):
    """With the fault's place."""
    rng, rgb = np.random.default_rng([2, seed]), plate(seed).astype(float)
    places = rng.permutation([(x, y) for x in (64, 88, 112, 136) for y in (64, 88, 110)]).tolist()
    for place in places[1:4]:
        cv2.circle(rgb, place, int(rng.integers(2, 7)), [float(rng.uniform(40, 230))] * 3, -1)
    if fault:
        rgb += cv2.circle(np.zeros_like(rgb), places[0], 7, fault, -1)
    return (gain * rgb).clip(0, 255).astype(np.uint8), places[0]


def write(folder, seeds, *details):
    for seed in seeds:
        save_image(folder / f"p{seed}x.png", piece(seed, *details)[0])
    return folder


def scores(model, *details):
    inspector = partsight.load_inspector(model)
    return np.array([inspector.inspect(piece(seed, *details)[0]).score for seed in range(500, 520)])


def taught(model, folder, fault, seeds=range(100, 108), gain=1.0):
    heard = Heard()
    partsight.train(
        start_from=model, bad=write(folder / "bad", seeds, fault, gain), out=folder / "m", listener=heard
    )
    return folder / "m", heard.text


@pytest.fixture(scope="module")
def plain(tmp_path_factory, random_weights):
    folder = tmp_path_factory.mktemp("specks")
    good = write(folder / "good", range(32))
    partsight.train(good=good, out=folder / "m", backbone_weights=random_weights("resnet18"))
    return folder / "m"


@pytest.fixture(scope="module")
def knows_dents(plain, tmp_path_factory):
    return taught(plain, tmp_path_factory.mktemp("dents"), DENT)


def test_faults_like_those_shown_stop_passing_and_good_pieces_still_pass(plain, knows_dents):
    assert np.sum(scores(plain, DENT) < 1) >= 10
    assert np.sum(scores(knows_dents[0], DENT) < 1) <= 2
    assert np.sum(scores(knows_dents[0]) >= 1) <= np.sum(scores(plain) >= 1) + 1
    assert "Each scored as if it had not been shown" in knows_dents[1]


def test_the_box_is_on_the_fault_though_nobody_said_where_it_was(knows_dents):
    rgb, (x, y) = piece(600, DENT)
    left, top, right, bottom = partsight.load_inspector(knows_dents[0]).inspect(rgb).detections.boxes[0]
    assert (left < x < right, top < y < bottom, right - left < 64) == (True, True, True)


@pytest.mark.parametrize("fault", [None, SMEAR, RED])
def test_no_piece_scores_lower_for_a_lesson(plain, knows_dents, fault):
    assert (scores(knows_dents[0], fault) >= scores(plain, fault) - 1e-3).all()


def test_a_second_lesson_forgets_nothing(knows_dents, tmp_path):
    model, _ = taught(knows_dents[0], tmp_path, SMEAR, range(200, 208))
    before, after = (partsight.load_inspector(each) for each in (knows_dents[0], model))
    for path in (knows_dents[0].parent / "bad").iterdir():
        assert before.inspect(path).passed or not after.inspect(path).passed
    assert max(np.sum(scores(model, fault) < 1) for fault in (DENT, SMEAR)) <= 3


def test_a_piece_that_is_given_again_counts_once(knows_dents, tmp_path):
    assert "Learnt from 9 faulty pieces" in taught(knows_dents[0], tmp_path, DENT, range(100, 109))[1]


def test_the_light_in_which_faulty_pieces_were_photographed_is_not_learnt(plain, tmp_path):
    model, _ = taught(plain, tmp_path, DENT, gain=0.97)
    assert np.sum(scores(model, None, 0.97) >= 1) <= np.sum(scores(plain, None, 0.97) >= 1) + 2
    assert np.sum(scores(model, DENT) < 1) <= 4


def test_one_piece_with_a_tapped_point_is_caught(plain, tmp_path):
    seed = 500 + int(np.argmin(scores(plain, DENT)))
    rgb, place = piece(seed, DENT)
    save_image(tmp_path / "bad" / "a.png", rgb)
    shapes = [{"label": "dent", "shape_type": "point", "points": [place]}]
    tap = {"shapes": shapes, "imagePath": "a.png", "imageWidth": 160, "imageHeight": 128}
    (tmp_path / "bad" / "a.json").write_text(json.dumps(tap))
    partsight.train(start_from=plain, bad=tmp_path / "bad", out=tmp_path / "m")
    assert partsight.load_inspector(plain).inspect(rgb).passed
    left, top, right, bottom = partsight.load_inspector(tmp_path / "m").inspect(rgb).detections.boxes[0]
    assert (left < place[0] < right, top < place[1] < bottom) == (True, True)


def test_a_faulty_piece_that_still_passes_is_named(plain, tmp_path):
    model, text = taught(plain, tmp_path, None, range(300, 308))  # nothing can be seen on these
    inspector = partsight.load_inspector(model)
    passing = [path.name for path in (tmp_path / "bad").iterdir() if inspector.inspect(path).passed]
    assert passing
    assert all(f"'{name}'" in text for name in passing)
    assert np.sum(scores(model) >= 1) <= np.sum(scores(plain) >= 1) + 2
