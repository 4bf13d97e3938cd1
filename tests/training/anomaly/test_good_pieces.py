"""`train --good` with no labels, and `train --from` on its model."""

import json
import re
from contextlib import suppress

import cv2
import numpy as np
import pytest

import partsight
from partsight.boxes import iou
from partsight.errors import PartsightError
from partsight.images import save_image
from partsight.models.anomaly.features import DINOV2
from tests.test_package import WITHOUT_EXTRA, python
from tests.training.anomaly.keys import noisy
from tests.training.anomaly.plates import STAIN, Heard, plate, write_plates

RED, BLUE = (220, 30, 30), (30, 60, 230)


def capped(seed):
    return np.random.default_rng(seed).integers(2, 10, plate(0).shape, np.uint8)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, random_weights):
    folder, heard = tmp_path_factory.mktemp("plates"), Heard()
    good = write_plates(folder / "good", range(14))
    save_image(good / "odd.png", plate(99, stain=(255, 255, 255), at=STAIN - [40, 0, 40, 0]))
    for seed in 1, 2:
        save_image(good / f"cap{seed}x.png", capped(seed))
    weights = [random_weights(DINOV2), random_weights("resnet18")]
    partsight.train(good=good, out=folder / "model", backbone_weights=weights, listener=heard)
    return folder / "model", heard.text


def test_a_defect_that_nobody_labelled_fails_with_a_box_on_it_and_good_pieces_pass(trained):
    inspector = partsight.load_inspector(trained[0])
    assert sum(inspector.inspect(plate(seed)).passed for seed in range(100, 110)) >= 9
    result = inspector.inspect(plate(200, stain=RED))
    assert (result.verdict, result.score > 1, result.detections.names[0]) == ("fail", True, "anomaly")
    assert iou(result.detections.boxes[:1], STAIN[None])[0, 0] > 0.1
    assert inspector.detector.detect(plate(200, stain=RED)).to_records() == result.detections.to_records()


def test_training_says_what_to_expect_and_names_the_odd_piece(trained):
    assert "of good pieces to be rejected" in trained[1]
    assert len(re.findall(r"'cap.x.png': It is too dark", trained[1])) == 2
    assert "after a margin" in trained[1]
    assert re.search(r"(not learnt as good|perhaps not good): 'odd.png'", trained[1])
    assert "odd.png" in (trained[0] / "report.html").read_text()


@pytest.mark.parametrize(("worth", "backbones"), [(0, ("cnn", "vit")), (0.5, ("cnn",))])
def test_dinov2_runs_only_if_it_adds_enough(tmp_path, random_weights, monkeypatch, worth, backbones):
    monkeypatch.setattr("partsight.training.anomaly.choosing.WORTH_A_BACKBONE", worth)
    weights, heard = [random_weights(DINOV2), random_weights("resnet18")], Heard()
    good, bad = write_plates(tmp_path / "g", range(10)), write_plates(tmp_path / "bad", [50], stain=RED)
    options = {"backbone_weights": weights, "size": 96, "listener": heard}
    model = partsight.train(good=good, bad=bad, out=tmp_path / "m", **options)
    assert model.card.anomalies.backbones == backbones
    assert ("DINOv2 is left out for speed" in heard.text) == ("vit" not in backbones)
    assert partsight.load_inspector(tmp_path / "m").inspect(plate(200, stain=RED)).verdict == "fail"


def test_an_area_that_training_ignores_sets_no_limit(tmp_path, random_weights):
    def stamped(seed, **options):
        colour = np.random.default_rng(seed).integers(0, 255, 3).tolist()
        return cv2.putText(plate(seed, **options), str(seed * 37 % 100), (100, 120), 0, 0.8, colour, 3)

    for seed in range(12):
        save_image(tmp_path / "good" / f"p{seed}x.png", stamped(seed))
    (rules := tmp_path / "rules.toml").write_text("[[ignore]]\nregion = [92, 94, 144, 128]\n")
    options = {"rules": rules, "backbone_weights": random_weights("resnet18")}
    partsight.train(good=tmp_path / "good", out=tmp_path / "m", **options)
    inspector, faint = partsight.load_inspector(tmp_path / "m", rules), {"stain": (130, 120, 95)}
    scores = [[inspector.inspect(draw(seed)).score for seed in range(100, 110)] for draw in (stamped, plate)]
    assert scores[0] == scores[1]
    assert np.median(scores) < 0.9
    assert not any(
        inspector.inspect(stamped(seed, **faint, at=STAIN - 20)).passed for seed in range(110, 115)
    )


def test_it_inspects_without_torch_and_without_rules(trained, tmp_path):
    save_image(tmp_path / "a.png", plate(200, stain=RED))
    ran = python(WITHOUT_EXTRA, "inspect", trained[0], tmp_path / "a.png", "--json", "-")
    assert (ran.returncode, json.loads(ran.stdout)["detections"][0]["label"]) == (1, "anomaly")


@pytest.mark.parametrize("frame", [capped(3), plate(5)[..., 1], plate(5)[:64]], ids=["black", "grey", "cut"])
def test_a_frame_that_shows_nothing_is_not_blamed_on_the_piece(trained, frame):
    assert partsight.load_inspector(trained[0]).inspect(frame).verdict == "uninspected"


def test_a_false_alarm_is_unlearnt_and_other_defects_are_still_found(trained, tmp_path):
    assert not partsight.load_inspector(trained[0]).inspect(plate(310, stain=BLUE)).passed
    more = write_plates(tmp_path / "more", range(300, 304), stain=BLUE)
    partsight.train(good=more, start_from=trained[0], out=tmp_path / "model")
    inspector = partsight.load_inspector(tmp_path / "model")
    assert [inspector.inspect(path).verdict for path in more.iterdir()] == ["pass"] * 4
    assert inspector.inspect(plate(310, stain=BLUE)).passed
    assert inspector.inspect(plate(311, stain=RED)).verdict == "fail"


def test_a_blank_frame_cannot_be_taught_as_good(trained, tmp_path):
    save_image(tmp_path / "more" / "cap.png", capped(0))
    with pytest.raises(PartsightError, match=r"cap\.png cannot be taught as good. It is too dark"):
        partsight.train(good=tmp_path / "more", start_from=trained[0], out=tmp_path / "model")


def test_a_fault_that_is_taught_as_good_by_mistake_is_refused_if_a_bad_piece_shows_it(trained, tmp_path):
    more, bad = (
        write_plates(tmp_path / name, [seed], stain=RED) for seed, name in enumerate(["more", "bad"])
    )
    with pytest.raises(PartsightError, match=r"would pass the faulty 'p1x\.png'"):
        partsight.train(good=more, bad=bad, start_from=trained[0], out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_later_good_piece_with_the_same_fault_undoes_no_lesson(trained, tmp_path):
    bad = write_plates(tmp_path / "bad", range(50, 56), stain=RED)
    partsight.train(bad=bad, start_from=trained[0], out=tmp_path / "a")
    more = write_plates(tmp_path / "more", [60], stain=RED)
    with suppress(PartsightError):  # a refusal loses nothing either
        partsight.train(good=more, start_from=tmp_path / "a", out=tmp_path / "b")
    inspector = partsight.load_inspector(max(tmp_path.glob("[ab]")))
    assert [inspector.inspect(path).verdict for path in bad.iterdir()] == ["fail"] * 6


def test_an_area_that_training_ignores_sets_no_limit_of_the_difference(tmp_path):
    def stamped(seed, **options):
        return cv2.putText(plate(0, **options), str(seed * 37 % 100), (100, 120), 0, 0.8, (0, 0, 0), 3)

    for seed in range(5):
        save_image(tmp_path / "good" / f"p{seed}x.png", noisy(stamped(seed + 1), seed))
    save_image(tmp_path / "a.png", stamped(9))
    (rules := tmp_path / "rules.toml").write_text("[[ignore]]\nregion = [92, 94, 144, 128]\n")
    partsight.train(good=tmp_path / "good", reference=tmp_path / "a.png", rules=rules, out=tmp_path / "m")
    inspector = partsight.load_inspector(tmp_path / "m", rules)
    assert inspector.inspect(noisy(stamped(7))).passed
    assert inspector.inspect(noisy(stamped(7, stain=(115, 105, 80), at=STAIN - 20))).verdict == "fail"


def test_faulty_pieces_are_learnt_and_one_file_of_weights_is_enough(tmp_path, random_weights):
    good, heard = write_plates(tmp_path / "good", range(10)), Heard()
    bad = write_plates(tmp_path / "bad", range(50, 54), stain=(143, 133, 104))
    options = {"good": good, "backbone_weights": random_weights("resnet18"), "listener": heard}
    before = partsight.train(out=tmp_path / "a", **options)
    after = partsight.train(out=tmp_path / "b", bad=bad, **options)
    assert "has the CNN alone" in heard.text
    assert after.card.anomalies.backbones == ("cnn",)
    peaks = np.array([[each.anomaly_map(path).peak for path in bad.iterdir()] for each in (before, after)])
    assert (peaks[0] < 1).sum() > (peaks[1] < 1).sum()
    assert f"inspected 4 given faulty pieces without rules, and {(peaks[1] < 1).sum()} passed" in heard.text


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [(9, {}, "at least 10"), (10, {"steps": 5}, "Leave out --steps"), (10, {"size": 5000}, "at most 686")],
)
def test_what_cannot_give_a_model_is_refused(tmp_path, count, options, message):
    with pytest.raises(PartsightError, match=message):
        partsight.train(good=write_plates(tmp_path / "good", range(count)), out=tmp_path / "m", **options)
    assert not (tmp_path / "m").exists()
