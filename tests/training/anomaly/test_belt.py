"""Good pieces that lie anywhere on a belt, from training to the verdict."""

import cv2
import numpy as np
import pytest
from safetensors.numpy import load_file

import partsight
from partsight.geometry.homography import transform
from partsight.images import save_image
from partsight.training.anomaly.finding import learn_finder
from tests.training.anomaly.keys import STAIN, belt, key, noisy, placing, pose, with_key, write_keys
from tests.training.anomaly.plates import Heard

RED, TURNS = (200, 30, 30), 25


@pytest.fixture(scope="module")
def trained(tmp_path_factory, random_weights):
    folder, heard = tmp_path_factory.mktemp("keys"), Heard()
    good = write_keys(folder / "good", range(20), turns=TURNS)
    save_image(good / "empty.png", noisy(belt(99)))
    save_image(good / "two.png", noisy(with_key(with_key(belt(98), 0, (240, 100)), 0, (240, 260))))
    options = {"size": 192, "backbone_weights": random_weights("resnet18")}
    partsight.train(good=good, out=folder / "model", listener=heard, **options)
    return folder / "model", heard.text


@pytest.fixture(scope="module")
def inspector(trained):
    return partsight.load_inspector(trained[0])


def test_training_says_which_view_it_chose_and_leaves_out_what_is_not_one_piece(trained):
    for text in trained[1], (trained[0] / "report.html").read_text():
        assert "The piece is found and turned upright" in text
    assert "'empty.png'" in trained[1]
    assert "'two.png': Something lies beside the piece" in trained[1]


def test_good_pieces_pass_and_a_small_stain_is_boxed_in_the_photograph(inspector):
    assert sum(inspector.inspect(key(seed, TURNS)).passed for seed in range(100, 110)) >= 9
    for seed in range(110, 115):
        result = inspector.inspect(key(seed, TURNS, stain=RED))
        (x, y), (left, top, right, bottom) = (
            transform(placing(*pose(seed, TURNS)), STAIN[None])[0],
            result.detections.boxes[0],
        )
        assert (result.verdict, left < x < right, top < y < bottom) == ("fail", True, True)
        assert right - left < 80


@pytest.mark.parametrize(
    ("poses", "verdict", "cause"),
    [
        ([], "uninspected", 9006),
        ([(0, (60, 180))], None, None),
        ([(0, (240, 100)), (0, (240, 260))], "fail", 9013),
        ([(180, (240, 180))], "fail", 9012),
    ],
    ids=["absent", "cut off", "doubled", "turned"],
)
def test_only_one_whole_piece_the_right_way_round_passes(inspector, poses, verdict, cause):
    frame = belt(7)
    for each in poses:
        with_key(frame, *each)
    result = inspector.inspect(noisy(frame))
    assert not result.passed
    assert verdict in (None, result.verdict)
    assert cause in (None, result.cause)


def test_a_region_is_in_the_photographs_pixels(trained, tmp_path):
    frame = noisy(with_key(belt(3), 10, (240, 180), stain=RED))
    for region, verdict in ([230, 150, 300, 220], "pass"), ([0, 0, 200, 360], "fail"):
        (tmp_path / "rules.toml").write_text(f"[[ignore]]\nregion = {region}\n")
        assert partsight.load_inspector(trained[0], tmp_path / "rules.toml").inspect(frame).verdict == verdict


def test_no_rule_and_no_reference_excuses_a_second_piece(trained, tmp_path):
    (tmp_path / "rules.toml").write_text('[[rule]]\nlabel = "anomaly"\nmax = 9\n')
    save_image(tmp_path / "a.png", noisy(with_key(belt(0), 0, (240, 180)))[130:230, 150:340])
    lax = partsight.load_inspector(trained[0], tmp_path / "rules.toml")
    located = partsight.load_inspector(trained[0], reference=tmp_path / "a.png")
    for seed in range(6):
        frame = with_key(with_key(belt(seed), 3 * seed, (230, 100 + seed)), 10 - 4 * seed, (250, 260))
        assert [each.inspect(noisy(frame, seed)).passed for each in (lax, located)] == [False, False]


def test_where_the_whole_frame_is_judged_the_piece_is_still_sought(tmp_path, random_weights, monkeypatch):
    monkeypatch.setattr("partsight.training.anomaly.choosing.WORTH_CUTTING", 2)
    options = {"size": 96, "backbone_weights": random_weights("resnet18")}
    model = partsight.train(good=write_keys(tmp_path / "good", range(10)), out=tmp_path / "m", **options)
    assert not model.card.anomalies.piece.cut_out
    # The keys move about that frame, so all its places are judged alike.
    assert not np.ptp(load_file(tmp_path / "m" / "anomaly.safetensors")["cnn_scale.usual"])
    inspector, two = partsight.load_inspector(tmp_path / "m"), with_key(belt(1), 0, (240, 100))
    assert inspector.inspect(noisy(with_key(two, 0, (240, 260)))).cause == 9013
    assert inspector.inspect(noisy(with_key(belt(1), 0, (60, 180)))).verdict == "uninspected"
    assert model.detect(noisy(belt(2))).names == ["anomaly"]


def test_another_way_round_can_be_taught(trained, tmp_path):
    turned = [noisy(with_key(belt(seed), 175 + seed, (240, 180)), seed) for seed in range(3)]
    save_image(tmp_path / "more" / "a.png", turned[0])
    partsight.train(good=tmp_path / "more", start_from=trained[0], out=tmp_path / "model")
    inspector = partsight.load_inspector(tmp_path / "model")
    assert np.all([inspector.inspect(each).passed for each in turned])
    assert not inspector.inspect(key(120, TURNS, stain=RED)).passed


def test_the_whole_frame_can_be_asked_for(tmp_path, random_weights):
    options = {"size": 96, "backbone_weights": random_weights("resnet18"), "whole_frame": True}
    model = partsight.train(good=write_keys(tmp_path / "good", range(10)), out=tmp_path / "m", **options)
    assert model.card.anomalies.piece is None


def rough(seed):
    grain = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((360, 480)), (0, 0), 1.5)
    return (70 + 16 * grain / grain.std())[..., None].repeat(3, axis=2).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("ground", [belt, rough])
def test_the_piece_is_found_on_a_rough_belt_too_and_among_many_empty_frames(ground):
    def frame(seed):
        return noisy(with_key(ground(seed), *pose(seed)), seed)

    finder = learn_finder([*map(frame, range(14)), *(noisy(ground(seed)) for seed in range(50, 57))])
    pieces = [finder.find(frame(seed)) for seed in range(100, 105)]
    assert all(abs(np.linalg.det(piece.to_frame)) < 0.2 for piece in pieces)
    assert all(finder.sees_nothing(noisy(ground(seed))) for seed in range(50, 60))


def test_a_symmetric_piece_is_never_turned_by_chance():
    def frame(seed):
        rgb, rng = belt(seed), np.random.default_rng(seed)
        for point in rng.integers(0, (480, 360), (20, 2)):
            cv2.line(rgb, point.tolist(), (point + rng.integers(-9, 9, 2)).tolist(), (130, 20, 130))
        corners = transform(placing(*pose(seed, 8)), np.array([(-80, -40), (80, -40), (80, 40), (-80, 40)]))
        return noisy(cv2.fillPoly(rgb, [corners.round().astype(np.int32)], (200, 170, 90), cv2.LINE_AA), seed)

    finder = learn_finder([frame(seed) for seed in range(20)])
    assert max(finder.find(frame(seed)).turn_from(0) for seed in range(100, 160)) < 30


def test_a_model_that_was_trained_with_a_reference_fails_a_second_piece(tmp_path):
    save_image(tmp_path / "a.png", noisy(with_key(belt(0), 0, (240, 180)))[130:230, 150:340])
    good = write_keys(tmp_path / "good", range(5))
    partsight.train(good=good, reference=tmp_path / "a.png", out=tmp_path / "m")
    inspector = partsight.load_inspector(tmp_path / "m")
    for seed in range(4):
        one = with_key(belt(seed), 3 * seed, (230, 100))
        assert "second piece" not in inspector.inspect(noisy(one)).causes
        assert inspector.inspect(noisy(with_key(one, 50 * seed, (250, 260), stain=RED))).cause == 9013
