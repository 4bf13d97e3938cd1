"""Scores, anomalies, and what keeps a piece from passing although it keeps every rule."""

import json
from dataclasses import replace

import numpy as np
import pytest

import partsight
from partsight.errors import RulesError
from partsight.inspection import inspector as inspector_module
from partsight.inspection.overlay import draw_objects, draw_overlay, overlay_of
from partsight.inspection.record import COLUMNS, Cause, Record
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.detector import Detector, load
from partsight.sources.frame import Origin, ReadError
from tests.inspection import pieces
from tests.inspection.pieces import GOOD, RULES, STRAY_BOLT, KnowsBlue, edit_card, inspector_for, stained
from tests.runtime.fake_model import picture

pytestmark = pytest.mark.usefixtures("workplace")
NO_BOLT = '[[rule]]\nlabel = "bolt"\nmax = 0\n'
SMALL, LARGE = (100, 60, 108, 68), (100, 48, 140, 80)


@pytest.fixture
def blue(monkeypatch):
    monkeypatch.setattr(inspector_module, "load", lambda *model, **options: KnowsBlue(**vars(load(*model))))


@pytest.mark.parametrize(
    ("green", "score"), [(0, 0), (51, 0.25), (127, 127 / 128), (128, 128 / 127), (204, 4)]
)
def test_the_score_is_the_odds_over_those_of_the_threshold(green, score):
    result = inspector_for(NO_BOLT).inspect(picture({(1, 1): (255, 0), (5, 2): (0, green)}))
    assert (result.score, result.passed) == (pytest.approx(score, abs=1e-3), score < 1)
    assert len(result.detections) == 1 + (score >= 1)


def test_one_observation_is_judged_as_a_model_with_those_thresholds_would():
    rgb, inspector = picture({(1, 1): (255, 0), (5, 2): (0, 10), (7, 2): (0, 150)}), inspector_for(NO_BOLT)
    observation = inspector.observe(rgb, min_score=0.01).without_heat()
    for threshold, bolts in (0.03, 2), (0.5, 1), (0.9, 0):
        edit_card(thresholds={"nut": 0.5, "bolt": threshold})
        swept, stored = inspector.judge(observation, {"bolt": threshold}), inspector_for(NO_BOLT).inspect(rgb)
        assert (swept.verdict, swept.reasons, swept.score) == (stored.verdict, stored.reasons, stored.score)
        assert swept.detections.counts()["bolt"] == bolts


def test_the_record_says_what_judged_and_why():
    record = inspector_for(RULES).inspect(STRAY_BOLT).to_json()
    assert (record["cause"], record["causes"], record["engine"]) == (2, ["bolt"], "model.onnx on CPU")
    assert {*record, *COLUMNS} <= Record.__annotations__.keys()
    assert json.loads(json.dumps(record, allow_nan=False)) == record


def validated(*hits_of_objects, names=("nut", "bolt"), ap50=0):
    rows = zip(names, hits_of_objects, strict=True)
    classes = [
        {"name": n, "hits": hits, "objects": of, "threshold": 0.5, "ap50": ap50} for n, (hits, of) in rows
    ]
    return {"classes": classes}


@pytest.mark.parametrize(
    ("validation", "verdict"),
    [
        (validated((30, 30), (0, 20)), "uninspected"),
        (validated((30, 30), (9, 100)), "uninspected"),
        (validated((30, 30), (0, 20), names=("old", "names")), "uninspected"),
        (validated((0, 3), (0, 1)), "uninspected"),  # it finds nothing at all
        (validated((1, 30), (0, 2)), "uninspected"),
        (validated((0, 0), (0, 2)), "pass"),
        (validated((30, 30), (0, 3)), "pass"),  # too rare to validate
        (validated((30, 30), (0, 0)), "pass"),
        (validated((30, 30), (8, 20)), "pass"),
        (validated((0, 30), (20, 20)), "pass"),  # nuts are not forbidden
    ],
)
def test_nothing_passes_for_lack_of_a_class_that_the_model_cannot_find(validation, verdict):
    edit_card(validation=validation)
    inspector = inspector_for(NO_BOLT)
    result = inspector.inspect(GOOD)
    assert (result.verdict, inspector.inspect(STRAY_BOLT).verdict) == (verdict, "fail")
    assert result.passed or (result.cause == Cause.UNFIT_MODEL and "'bolt'" in result.reasons[0])


def test_a_lower_threshold_can_make_a_class_findable():
    edit_card(validation=validated((30, 30), (0, 20), ap50=90), thresholds={"nut": 0.5, "bolt": 0.2})
    assert inspector_for(NO_BOLT).inspect(GOOD).passed


def test_a_region_that_this_frame_mostly_lacks_shows_nothing():
    card = json.loads(load("m").card.model_dump_json())
    edit_card(familiar=card["familiar"] | {"widths": [160, 320]})
    inspector = inspector_for(NO_BOLT + "region = [150, 0, 320, 96]")
    assert inspector.inspect(picture({(1, 1): (255, 0)}, width=320)).passed
    assert inspector.inspect(GOOD).reasons == (
        "Only 5% of the region of rule 1 lies in this frame of 160x96.",
    )


ANOMALY_RULE = '[[rule]]\nlabel = "anomaly"\n'


@pytest.mark.usefixtures("blue")
@pytest.mark.parametrize(
    ("rules", "stains", "cause"),
    [
        (RULES, [], Cause.NONE),
        (RULES, [SMALL], Cause.ANOMALY),
        ("anomalies = false\n" + RULES, [LARGE], Cause.NONE),
        (RULES + "[[ignore]]\nregion = [96, 56, 112, 72]", [SMALL], Cause.NONE),
        (RULES + "[[ignore]]\nregion = [104, 52, 136, 76]", [LARGE], Cause.ANOMALY),  # a ring is left
        (RULES + "[[ignore]]\nregion = [[80, 56], [130, 56], [105, 90]]", [SMALL], Cause.NONE),
        (RULES + '[[ignore]]\nlabel = "bolt"\nregion = [96, 56, 112, 72]', [SMALL], Cause.ANOMALY),
        (RULES + ANOMALY_RULE + "max_size_px = 10", [SMALL], Cause.NONE),
        (RULES + ANOMALY_RULE + "max_size_px = 10", [LARGE], 3),
        (RULES + ANOMALY_RULE + "max_size_px = 10\nregion = [90, 0, 160, 96]", [SMALL], Cause.NONE),
        (RULES + ANOMALY_RULE + "max_size_px = 10\nregion = [0, 0, 90, 96]", [SMALL], Cause.ANOMALY),
        (RULES + ANOMALY_RULE + "max = 0\nover_px = 10", [SMALL], Cause.NONE),
        (RULES + ANOMALY_RULE + "max = 0\nregion = [0, 0, 90, 96]", [LARGE], Cause.NONE),
        (RULES + ANOMALY_RULE + "max = 0\nregion = [0, 0, 108, 96]", [LARGE], 3),  # its centre is outside
    ],
)
def test_an_anomaly_fails_a_piece_unless_the_rules_allow_it(rules, stains, cause):
    result = inspector_for(rules).inspect(stained(GOOD, *stains))
    assert (result.verdict, result.cause) == ("fail" if cause else "pass", cause)


@pytest.mark.usefixtures("blue")
def test_an_anomaly_is_a_box_with_a_score_and_is_drawn():
    rgb = stained(GOOD, LARGE)
    result = inspector_for(RULES).inspect(rgb)
    assert (result.reasons, result.score) == (("anomaly: found 1, expected none",), 2)
    assert result.detections[result.culprits].boxes.tolist() == [list(LARGE)]
    drawn = draw_objects(rgb, result)
    assert drawn[70, 120, 0] > 50  # red heat, where the picture is pure blue
    assert np.array_equal(draw_overlay(rgb, json.loads(json.dumps(overlay_of(result)))), drawn)


@pytest.mark.usefixtures("blue")
def test_a_strange_frame_fails_only_by_a_broken_rule_and_a_spoilt_one_never():
    inspector, everywhere = inspector_for(RULES), (0, 0, 160, 96)
    assert inspector.inspect(stained(GOOD, everywhere)).cause == Cause.STRANGE_FRAME
    failed = inspector.inspect(stained(STRAY_BOLT, everywhere))
    assert (failed.verdict, failed.causes) == ("fail", ["bolt"])
    assert inspector.inspect(picture({})).verdict == "uninspected"


@pytest.mark.usefixtures("blue")
def test_an_allowed_blemish_does_not_come_back_as_an_anomaly():
    inspector = inspector_for('[[rule]]\nlabel = "bolt"\nmax = 1')
    assert inspector.inspect(stained(STRAY_BOLT, (124, 12, 148, 36))).passed
    assert inspector.inspect(stained(STRAY_BOLT, (110, 0, 160, 50))).cause == Cause.ANOMALY


@pytest.mark.usefixtures("blue")
def test_a_stain_on_an_object_of_an_allowed_size_is_still_an_anomaly():
    inspector = inspector_for('[[rule]]\nlabel = "nut"\nmax_size_px = 20')
    assert inspector.inspect(GOOD).passed
    assert inspector.inspect(stained(GOOD, (20, 20, 24, 24))).cause == Cause.ANOMALY


@pytest.mark.parametrize(
    ("first", "last", "peak", "passed"), [(1, 2, 2, True), (0, 3, 2, False), (1, 2, 4, False)]
)
def test_an_allowed_object_excuses_no_far_larger_or_far_stranger_anomaly(
    monkeypatch, first, last, peak, passed
):
    heat = np.zeros((6, 10), np.float32)
    heat[first:last, first:last] = peak  # around a nut that fills one cell
    inspector, examine = inspector_for('[[rule]]\nlabel = "nut"\nmax = 9'), Detector.examine
    covered = AnomalyMap(heat, (160, 96))
    monkeypatch.setattr(Detector, "examine", lambda *a, **k: replace(examine(*a, **k), anomalies=covered))
    inspector = replace(inspector, rule_set=replace(inspector.rule_set, anomalies=True))
    assert inspector.inspect(GOOD).passed == passed


def test_an_object_that_the_frame_cuts_off_cannot_show_that_its_size_is_right():
    result = inspector_for('[[rule]]\nlabel = "nut"\nmax_size_px = 20').inspect(picture({(9, 2): (255, 0)}))
    assert (result.verdict, result.cause) == ("uninspected", Cause.OUT_OF_VIEW)


def test_a_rule_inside_an_ignored_area_is_refused():
    with pytest.raises(RulesError, match="rule 1 lies wholly in an ignored area"):
        inspector_for(f"{NO_BOLT}region = [20, 20, 40, 40]\n[[ignore]]\nregion = [0, 0, 60, 60]")


@pytest.mark.usefixtures("blue")
def test_a_part_that_is_an_anomaly_does_not_count():
    result = inspector_for(RULES).inspect(stained(GOOD, (16, 16, 32, 32)))
    assert result.reasons == (
        "two nuts on the flange: found 1, expected 2",
        "anomaly: found 1, expected none",
    )


@pytest.mark.usefixtures("blue")
def test_a_map_that_is_not_numbers_passes_nothing(monkeypatch):
    monkeypatch.setattr(pieces, "AnomalyMap", lambda heat, size: AnomalyMap(heat * np.nan, size))
    assert "not numbers" in inspector_for(RULES).inspect(GOOD).reasons[0]


def test_a_model_with_classes_needs_rules():
    with pytest.raises(RulesError, match="--rules"):
        partsight.load_inspector("m")


@pytest.mark.usefixtures("blue")
def test_a_label_named_anomaly_does_not_move_the_limit_of_the_map():
    edit_card(classes=["nut", "anomaly"], thresholds={"nut": 0.5, "anomaly": 0.2})
    inspector = inspector_for(ANOMALY_RULE + "max = 0")
    assert [inspector.inspect(stained(GOOD, LARGE, blue=blue)).score for blue in (90, 110)] == [0.9, 1.1]
    assert inspector.inspect(STRAY_BOLT).verdict == "fail"


@pytest.mark.parametrize(("frozen", "name"), [(False, "unreadable"), (True, "frozen")])
def test_a_frame_that_did_not_arrive_keeps_its_origin_and_cause(frozen, name):
    record = inspector_for(RULES).inspect_frame(ReadError(Origin("a", "a"), "Lost.", frozen=frozen)).to_json()
    assert (record["image"], record["error"], record["causes"]) == ("a", "Lost.", [name])


@pytest.mark.usefixtures("blue")
@pytest.mark.parametrize(
    ("stain", "cause"),
    [((124, 60, 132, 68), Cause.NONE), ((116, 60, 132, 68), Cause.NONE), ((80, 60, 132, 68), Cause.ANOMALY)],
    ids=["inside", "a cell over the edge", "far beyond"],
)
def test_a_region_allows_only_the_anomalies_that_stay_in_it(stain, cause):
    inspector = inspector_for(RULES + ANOMALY_RULE + "max = 1\nregion = [120, 40, 160, 96]")
    assert inspector.inspect(stained(GOOD, stain)).cause == cause


@pytest.mark.usefixtures("blue")
def test_allowing_small_anomalies_does_not_let_a_false_part_count():
    inspector = inspector_for(RULES + ANOMALY_RULE + "max_size_px = 20")
    assert inspector.inspect(stained(GOOD, (16, 16, 32, 32))).causes == ["two nuts on the flange"]
    assert inspector.inspect(stained(GOOD, (16, 16, 20, 20))).passed


@pytest.mark.usefixtures("blue")
@pytest.mark.parametrize("more", ["", ANOMALY_RULE + "max_size_px = 20"], ids=["forbidden", "allowed"])
def test_a_part_too_many_is_counted_although_it_is_an_anomaly(more):
    rgb = stained(picture(pieces.NUTS | {(3, 1): (255, 0)}), (48, 16, 64, 32))
    assert (
        inspector_for(RULES + more).inspect(rgb).reasons[0] == "two nuts on the flange: found 3, expected 2"
    )


@pytest.mark.usefixtures("blue")
def test_a_label_named_anomaly_with_a_high_threshold_loses_nothing_of_the_map():
    edit_card(classes=["nut", "anomaly"], thresholds={"nut": 0.95, "anomaly": 0.95})
    assert inspector_for(ANOMALY_RULE + "max = 0").inspect(stained(GOOD, LARGE, blue=150)).score == 1.5


@pytest.mark.usefixtures("blue")
def test_a_label_named_anomaly_must_be_findable_without_a_rule_of_its_own():
    names = ["nut", "anomaly"]
    validation = validated((30, 30), (0, 20), names=names)
    edit_card(classes=names, thresholds=dict.fromkeys(names, 0.5), validation=validation)
    assert inspector_for('[[rule]]\nlabel = "nut"\ncount = 3').inspect(GOOD).cause == Cause.UNFIT_MODEL


def test_ignoring_all_of_the_picture_is_refused():
    with pytest.raises(RulesError, match="ignore 1 covers all"):
        inspector_for(NO_BOLT + "[[ignore]]\nregion = [0, 0, 9999, 9999]")
    assert not inspector_for(NO_BOLT + '[[ignore]]\nlabel = "nut"\nregion = [0, 0, 999, 999]').inspect(
        STRAY_BOLT
    )
