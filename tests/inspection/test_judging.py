"""Scores, anomalies, and what keeps a piece from passing although it keeps every rule."""

import json

import numpy as np
import pytest

import partsight
from partsight.errors import RulesError
from partsight.inspection.overlay import draw_objects, draw_overlay, overlay_of
from partsight.inspection.record import COLUMNS, Cause, Record
from partsight.runtime.detector import load
from partsight.sources.frame import Origin, ReadError
from tests.inspection import pieces
from tests.inspection.pieces import GOOD, RULES, STRAY_BOLT, edit_card, inspector_for, stained
from tests.runtime.fake_model import picture, write_fake_model, write_version_2

pytestmark = pytest.mark.usefixtures("workplace")
NO_BOLT = '[[rule]]\nlabel = "bolt"\nmax = 0\n'
SMALL, LARGE = (100, 60, 108, 68), (100, 48, 140, 80)


@pytest.fixture
def blue(workplace):
    """A cell's heat is its mean blue over 100."""
    write_fake_model(workplace / "m", hot="blue")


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
    assert inspector.inspect(GOOD).reasons == ("Only 8% of the region of rule 1 is in view.",)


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
        (RULES + ANOMALY_RULE + "max = 0\nregion = [0, 0, 90, 96]", [LARGE], Cause.ANOMALY),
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


@pytest.mark.usefixtures("blue")
@pytest.mark.parametrize(
    ("stain", "level", "passed"),
    [((32, 32, 48, 48), 200, True), ((16, 16, 64, 64), 200, False), ((32, 32, 48, 48), 255, False)],
)
def test_an_allowed_object_excuses_no_far_larger_or_far_stranger_anomaly(stain, level, passed):
    edit_card(anomalies=load("m").card.anomalies.model_dump() | {"gross": 2.5})  # which the fake can reach
    rgb = stained(picture({(2, 2): (0, 255)}), stain, blue=level)
    assert inspector_for('[[rule]]\nlabel = "bolt"\nmax = 9').inspect(rgb).passed == passed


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


def test_a_map_that_is_not_numbers_passes_nothing():
    inspector = inspector_for(RULES)
    inspector.observer.tools["anomaly memory"].memory.graph = lambda _: (np.full((6, 10), np.nan), 0)
    assert "not numbers" in inspector.inspect(GOOD).reasons[0]


def test_a_model_that_does_not_know_its_roles_needs_rules(workplace):
    edit_card(roles=["unknown", "defect"])
    for model in "m", write_version_2(workplace / "old"):
        with pytest.raises(RulesError, match="--rules"):
            partsight.load_inspector(model)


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


BOLT_RULE = '[[rule]]\nlabel = "bolt"\n'


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        (None, Cause.DEFECT),
        ('[[rule]]\nlabel = "nut"\ncount = 2', Cause.DEFECT),
        (BOLT_RULE + "max = 0\nregion = [0, 0, 80, 96]", Cause.DEFECT),  # which says nothing of the rest
        (BOLT_RULE + "max = 1\nregion = [80, 0, 160, 96]", Cause.NONE),
        (BOLT_RULE + "min = 1", Cause.NONE),
        ('[[rule]]\nlabel = ["nut", "bolt"]\nmin = 1\nregion = [0, 0, 40, 40]', Cause.DEFECT),
        ("[[ignore]]\nregion = [133, 21, 139, 27]", Cause.DEFECT),  # which holds only its middle
        ("[[ignore]]\nregion = [120, 0, 160, 48]", Cause.NONE),
    ],
)
def test_a_defect_fails_a_piece_wherever_no_rule_allows_it(rules, cause):
    inspector = inspector_for(rules) if rules else partsight.load_inspector("m")
    assert inspector.inspect(STRAY_BOLT).cause == cause


def test_an_earlier_model_only_warns_of_a_class_that_no_rule_names(workplace):
    inspector = inspector_for('[[rule]]\nlabel = "nut"\ncount = 2', write_version_2(workplace / "old"))
    assert inspector.inspect(STRAY_BOLT).passed
    assert "passes with any number" in list(inspector.in_words())[-1]


@pytest.mark.parametrize(("limits", "passed"), [("max = 9", False), ("min = 1", True)])
def test_a_class_of_unknown_role_is_a_defect_in_a_job_that_asks_for_no_part(limits, passed):
    edit_card(roles=["unknown", "unknown"])
    assert inspector_for(f'[[rule]]\nlabel = "nut"\n{limits}').inspect(STRAY_BOLT).passed == passed


@pytest.mark.usefixtures("blue")
@pytest.mark.parametrize("limits", ["max_size_px = 20", "max = 9"])
def test_no_rule_on_a_part_forgives_an_anomaly_on_it(limits):
    assert (
        inspector_for(f'[[rule]]\nlabel = "nut"\n{limits}').inspect(stained(GOOD, (16, 16, 32, 32))).cause
        == Cause.ANOMALY
    )


@pytest.mark.usefixtures("blue")
@pytest.mark.parametrize(
    ("rules", "rgb", "verdict"),
    [
        (BOLT_RULE + "max = 0\nover_px = 30", picture({(4, 2): (0, 255)}), "pass"),
        (BOLT_RULE + "max = 0\nover_px = 30", picture({(9, 2): (0, 255)}), "uninspected"),
        (BOLT_RULE + "max = 1\nover_px = 30", picture({(9, 2): (0, 255)}), "pass"),  # however long it is
        (BOLT_RULE + "max = 0\nover_px = 10", picture({(9, 2): (0, 255)}), "fail"),
        (BOLT_RULE + "min_size_px = 30", picture({(4, 0): (0, 255)}), "uninspected"),
        (BOLT_RULE + "max_size_px = 10", picture({(4, 0): (0, 255)}), "fail"),
        (ANOMALY_RULE + "max_size_px = 30", stained(GOOD, (152, 60, 160, 68)), "uninspected"),
        (ANOMALY_RULE + "max = 0\nover_px = 30", stained(GOOD, (100, 88, 108, 96)), "uninspected"),
    ],
    ids=range(8),
)
def test_what_runs_off_the_frame_decides_only_if_its_rest_could_not_matter(rules, rgb, verdict):
    assert inspector_for(rules).inspect(rgb).verdict == verdict


@pytest.mark.usefixtures("blue")
@pytest.mark.parametrize(
    ("rules", "bolt", "anomaly"),
    [
        ("limit = 0.5", 1.5, 1.6),
        ("limit = 2", 0.375, 0.4),
        ("limit = 2\n" + BOLT_RULE + "max = 0\nlimit = 0.5", 1.5, 0.4),
        (ANOMALY_RULE + "max = 0\nlimit = 0.5", 0.75, 1.6),
    ],
)
def test_a_limit_moves_the_score_and_the_number_on_the_box(rules, bolt, anomaly):
    faint = picture({(1, 1): (255, 0), (5, 2): (0, 109)}), stained(GOOD, LARGE, blue=80)
    for rgb, score in zip(faint, (bolt, anomaly), strict=True):
        result = inspector_for(rules).inspect(rgb)
        assert (result.score, result.passed) == (pytest.approx(score, abs=0.01), score < 1)
        assert result.detections.strengths[result.culprits] == pytest.approx([score] * (score >= 1), abs=0.01)


def test_the_limit_at_the_top_makes_no_false_part_count():
    assert not inspector_for("limit = 0.2\n" + RULES).inspect(picture({(1, 1): (255, 0), (3, 4): (110, 0)}))


def test_the_record_has_each_rule_s_value_and_the_tools_that_ran():
    record = (
        inspector_for(RULES + '[[rule]]\nlabel = "nut"\nmax_size_px = 20\n' + NO_BOLT)
        .inspect(STRAY_BOLT)
        .to_json()
    )
    assert record["values"] == {
        "two nuts on the flange": 2,
        "bolt (rule 2)": 1,
        "nut": [16, 16],
        "bolt (rule 4)": 1,
    }
    assert record["tools"] == ["frame check", "detector", "anomaly memory"]


@pytest.mark.usefixtures("blue")
def test_an_anomaly_that_an_ignored_area_cuts_in_two_may_be_of_any_size():
    rgb, rules = stained(GOOD, (84, 60, 140, 68)), ANOMALY_RULE + "max_size_px = 30\n"
    assert (
        inspector_for(rules + "[[ignore]]\nregion = [104, 52, 120, 76]").inspect(rgb).verdict == "uninspected"
    )


@pytest.mark.usefixtures("blue")
def test_a_stricter_limit_excuses_no_anomaly_and_shrinks_none():
    excused = stained(picture({(5, 2): (0, 110)}), (80, 32, 96, 48), blue=250)
    assert not inspector_for("limit = 0.6\n" + BOLT_RULE + "max = 1").inspect(excused)
    streak = stained(stained(GOOD, (84, 60, 140, 68), blue=70), (100, 60, 108, 68))
    assert not inspector_for("limit = 0.5\n" + ANOMALY_RULE + "max = 0\nover_px = 30").inspect(streak)
