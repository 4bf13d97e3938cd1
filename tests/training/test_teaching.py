"""`train --from MODEL --good DIR` on a model with classes."""

import shutil

import cv2
import numpy as np

import partsight
from partsight.images import save_image
from tests.inspection.pieces import edit_card
from tests.runtime.fake_model import picture, write_version_2
from tests.training.shapes import block, ring

RULES = '[[rule]]\nlabel = ["ring", "block"]\nmax = 0'


def board(seed, *, defect=None):
    """Its design has a block over a black bar, which the model takes for a defect."""
    rgb = cv2.resize(np.random.default_rng(7).integers(60, 140, (9, 14, 3), np.uint8), (224, 144))
    x = 60 + seed % 5
    block(rgb, x, 70, 14)
    rgb[86:95, x - 24 : x + 24] = 10
    if defect:
        defect(rgb, 160, 70, 14)
    return (rgb + np.random.default_rng(seed).normal(0, 1, rgb.shape)).clip(0, 255).astype(np.uint8)


def test_a_false_alarm_stops_on_new_photographs_too_and_real_defects_are_still_found(learnt, tmp_path):
    (tmp_path / "rules.toml").write_text(RULES)
    card = (earlier := partsight.load(learnt)).card
    assert earlier.detect(board(3)).names == ["block"]
    for seed in 0, 1, 2, 8:  # the last lies as the new photograph will, with other noise
        save_image(tmp_path / "more" / f"{seed}a.png", board(seed))
    for seed in 1, 2:  # good pieces of another design
        plain = np.random.default_rng(seed).integers(60, 140, (9, 14, 3), np.uint8)
        save_image(tmp_path / "more" / f"{seed}b.png", cv2.resize(plain, (224, 144)))
    detector = partsight.train(
        good=tmp_path / "more", start_from=learnt, out=tmp_path / "model", defect="block"
    )

    assert (detector.card.thresholds, detector.card.validation) == (card.thresholds, card.validation)
    assert partsight.load_inspector(tmp_path / "model", tmp_path / "rules.toml").inspect(board(3)).passed
    for shape in block, ring:
        found = detector.detect(board(3, defect=shape))
        assert (found.names, found.boxes[0, 0] > 130) == ([shape.__name__], True)


def test_parts_that_good_pieces_hold_are_not_unlearnt(learnt, unseen, tmp_path):
    paths = sorted(unseen.rglob("*.png"))
    for path in paths:
        (tmp_path / "more").mkdir(exist_ok=True)
        (tmp_path / "more" / path.name).write_bytes(path.read_bytes())
    detector = partsight.train(good=tmp_path / "more", start_from=learnt, out=tmp_path / "model")
    for path in paths:
        assert detector.detect(path).to_records() == partsight.load(learnt).detect(path).to_records()


def test_a_part_that_one_good_piece_hides_is_not_unlearnt_and_the_report_is_new(learnt, tmp_path):
    for seed in 0, 1:
        save_image(tmp_path / "more" / f"{seed}a.png", board(seed))
    save_image(tmp_path / "more" / "glare.png", cv2.circle(board(2), (62, 74), 30, (200, 200, 200), -1))
    detector = partsight.train(good=tmp_path / "more", start_from=learnt, out=tmp_path / "model")
    assert detector.detect(board(0)).names == ["block"]
    report = (tmp_path / "model" / "report.html").read_text("utf-8")
    assert "inspected 3 given good pieces" in report
    assert "glare.png" in report


def test_a_sure_object_on_most_good_pieces_outweighs_a_role_that_no_good_piece_showed(learnt, tmp_path):
    edit_card(shutil.copytree(learnt, tmp_path / "m"), roles=["defect", "defect"], forbids_defects=False)
    for seed in 0, 1:
        save_image(tmp_path / "more" / f"{seed}a.png", board(seed))
    options = {"good": tmp_path / "more", "start_from": tmp_path / "m"}
    kept = partsight.train(out=tmp_path / "a", **options)
    stated = partsight.train(out=tmp_path / "b", defect=["ring", "block"], **options)
    assert [(each.detect(board(0)).names, each.card.knows_roles) for each in (kept, stated)] == [
        (["block"], False),
        ([], True),
    ]


def test_a_model_of_version_2_is_taught_once_its_roles_are_stated(tmp_path):
    old, marked = write_version_2(tmp_path / "old"), picture({(1, 1): (255, 0), (5, 2): (0, 200)})
    save_image(tmp_path / "more" / "a.png", marked)
    options = {"good": tmp_path / "more", "start_from": old}
    assert partsight.train(out=tmp_path / "a", **options).detect(marked).names == ["nut", "bolt"]
    partsight.train(out=tmp_path / "b", part="nut", defect="bolt", **options)
    assert partsight.load_inspector(tmp_path / "b").inspect(marked).passed
