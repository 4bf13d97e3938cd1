"""The limits that a real training run stores, against frames that went wrong."""

import re

import cv2
import numpy as np
import pytest

import partsight
from partsight.boxes import intersections
from partsight.data.reading import read_dataset
from partsight.images import read_rgb
from partsight.training.batches.photometric import expose

RNG = np.random.default_rng(0)
MOSAIC = (np.indices((144, 224, 1))[:2] % 2).sum(axis=0)  # the channel that each pixel records
SPOILT = {
    "black": (lambda rgb: rgb * 0, "too dark"),
    "capped lens": (lambda rgb: RNG.integers(0, 6, rgb.shape, np.uint8), "too dark"),
    "white": (lambda rgb: rgb * 0 + 255, "blinded"),
    "flash": (lambda rgb: expose(rgb, np.full(3, 3.0)), "blinded"),
    "grey": (lambda rgb: rgb * 0 + 110, "blank"),
    "noise": (lambda rgb: RNG.integers(0, 256, rgb.shape, np.uint8), "noise"),
    "defocused": (lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 3), "out of focus"),
    "enlarged thumbnail": (
        lambda rgb: cv2.resize(cv2.resize(rgb, (28, 18), interpolation=cv2.INTER_AREA), (224, 144)),
        "out of focus",
    ),
    "moved across": (lambda rgb: cv2.blur(rgb, (11, 1)), "movement"),
    "moved down": (lambda rgb: cv2.blur(rgb, (1, 11)), "movement"),
    "moved aslant": (lambda rgb: cv2.filter2D(rgb, -1, np.eye(9) / 9), "movement"),
    "grey camera": (lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), "grey or raw Bayer"),
    "raw Bayer": (lambda rgb: np.take_along_axis(rgb, MOSAIC, 2)[..., 0], "grey or raw Bayer|noise"),
    "thumbnail": (lambda rgb: rgb[::4, ::4], "wrong size"),
    "turned": (lambda rgb: rgb.transpose(1, 0, 2), "wrong size"),
    "half covered": (lambda rgb: rgb * (np.arange(224) < 112)[:, None].astype(np.uint8), "black"),
    "a chequered floor": (
        lambda rgb: (
            (np.indices((144, 224, 3))[:2] // 12).sum(axis=0).astype(np.uint8) % 2 * np.uint8([120, 90, 20])
            + 60
        ),
        "scene",
    ),
}


@pytest.fixture(scope="module")
def inspector(learnt, tmp_path_factory):
    rules = tmp_path_factory.mktemp("rules") / "rules.toml"
    rules.write_text('[[rule]]\nlabel = ["ring", "block"]\nmax = 4')
    return partsight.load_inspector(learnt, rules)


@pytest.fixture(scope="module")
def pieces(unseen):
    return [read_rgb(sample.path) for sample in read_dataset(unseen).samples]


@pytest.mark.parametrize("gains", [(1, 1, 1), (0.35, 0.35, 0.35), (1.4, 1.4, 1.4), (1.15, 0.9, 0.7)])
def test_new_pieces_are_inspected_in_any_light_that_training_taught(inspector, pieces, gains):
    verdicts = [inspector.inspect(expose(rgb, np.array(gains))).verdict for rgb in pieces]
    assert "uninspected" not in verdicts
    # Levelling takes exposure out. A lamp's colour is only known from a few relit copies.
    assert verdicts.count("pass") >= (9 if len(set(gains)) == 1 else 6)


@pytest.mark.parametrize("kind", SPOILT)
def test_a_spoilt_frame_is_uninspected_and_says_why(inspector, pieces, kind):
    spoil, reason = SPOILT[kind]
    for rgb in pieces[:3]:
        result = inspector.inspect(spoil(rgb))
        assert result.verdict == "uninspected"
        assert re.search(reason, result.reasons[0])


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_piece_with_a_part_hidden_does_not_pass_and_the_place_is_shown(inspector, pieces, grey):
    for rgb in pieces[:3]:
        hidden = rgb.copy()
        hidden[30:110, 20:110] = grey
        result = inspector.inspect(hidden)
        assert not result.passed
        assert intersections(result.detections["anomaly"].boxes, np.array([[20, 30, 110, 110]])).max() > 1000
