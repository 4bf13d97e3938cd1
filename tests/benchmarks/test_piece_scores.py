"""The scorer behind the README's figures for good pieces, against plain loops."""

import math
from itertools import product

import cv2
import numpy as np
import pytest

from benchmarks.common.piece_scores import points_at, score_pieces


def record(kind, verdict, score=None, boxes=()):
    found = [{"box": box} for box in boxes]
    line = {"image": f"test/{kind}/a.png", "verdict": verdict, "detections": found}
    return line if score is None else line | {"score": score}


def random_records(kind, count, rng):
    """With many ties, and some pieces uninspected."""
    for score in rng.integers(8, size=count) / 4:
        judged = record(kind, "pass" if score < 1 else "fail", score)
        yield record(kind, "uninspected") if rng.random() < 0.2 else judged


def auroc_by_pairs(good, faulty):
    wins = 0
    for fine, bad in product(good, faulty):
        if "score" in fine and "score" in bad:
            wins += (bad["score"] > fine["score"]) + (bad["score"] == fine["score"]) / 2
        elif "score" not in bad:
            wins += 1 if "score" in fine else 0.5
    return 100 * wins / len(good) / len(faulty)


@pytest.mark.parametrize("counts", [(1, 1), (3, 40), (50, 20)])
def test_the_scores_are_those_of_plain_loops(counts):
    rng = np.random.default_rng(0)
    good, faulty = list(random_records("good", counts[0], rng)), list(random_records("crack", counts[1], rng))
    scored = score_pieces(good + faulty)
    assert scored.auroc == pytest.approx(auroc_by_pairs(good, faulty))
    assert scored.escapes == [each.get("score", 1) < 1 for each in faulty]
    assert scored.rejects == [each.get("score", 1) >= 1 for each in good]


def test_pieces_of_one_kind_have_no_auroc():
    assert math.isnan(score_pieces([record("good", "pass", 0.5)]).auroc)
    assert math.isnan(score_pieces([]).auroc)


@pytest.mark.parametrize("side", [2, 6])
def test_a_box_points_at_a_defect_as_its_pixels_say(side):
    rng, mask = np.random.default_rng(0), np.zeros((24, 30), np.uint8)
    mask[8 : 8 + side, 10 : 10 + side] = 255
    for left, top, width, height in rng.integers((-5, -5, 5, 5), (25, 20, 30, 25), (200, 4)).tolist():
        pixels = product(range(24), range(30))
        inside = [mask[y, x] for y, x in pixels if left <= x <= left + width and top <= y <= top + height]
        tight = len(inside) <= 0.15 * 24 * 30 or len(inside) <= 10 * side**2
        assert points_at([left, top, left + width, top + height], mask) == (any(inside) and tight)


def test_only_failed_pieces_with_a_mask_can_be_pointed_at(tmp_path):
    (tmp_path / "crack").mkdir()
    cv2.imwrite(str(tmp_path / "crack" / "a_mask.png"), np.pad(np.full((4, 4), 255, np.uint8), 20))
    on, beside = [20, 20, 24, 24], [0, 0, 5, 5]
    records = [
        record("crack", "fail", 2, [beside, on]),
        record("crack", "fail", 2, [beside]),
        record("crack", "pass", 0.5, [on]),
        record("crack", "uninspected"),
        record("dent", "fail", 2, [on]),
    ]
    assert score_pieces(records, tmp_path).pointed_at == [True, False]
