"""Rules that follow the piece, and rules in millimetres."""

import hashlib
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from partsight.detections import Detections
from partsight.errors import RulesError
from partsight.geometry.calibration import Calibration
from partsight.images import save_image
from partsight.inspection.overlay import COLOURS, draw_objects
from partsight.inspection.record import Cause
from partsight.runtime.anomaly_memory import Reading
from tests.inspection.pieces import GOOD, edit_card, inspector_for
from tests.runtime.fake_model import CELL, FAMILIAR, write_version_2

pytestmark = pytest.mark.usefixtures("workplace")
LEFT, RIGHT = (3, 3), (16, 11)  # cells, which a half turn swaps
RULES = """
[[rule]]
name = "left nut"
label = "nut"
count = 1
region = [32, 32, 80, 80]

[[rule]]
name = "right nut"
label = "nut"
count = 1
region = [[264, 150], [298, 184], [264, 218], [230, 184]]
"""


def board(*nuts, seed=0, symmetric=False, red=230):
    """320x240, with a pattern that is too faint in red and green for the fake model."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(240, 320)), (0, 0), 3)
    noise = noise + noise[::-1, ::-1] if symmetric else noise
    rgb = (cv2.GaussianBlur((noise > 0) * 1.0, (0, 0), 0.8)[..., None] * [40, 55, 200] + 10).astype(np.uint8)
    for column, row in nuts:
        rgb[row * CELL : (row + 1) * CELL, column * CELL : (column + 1) * CELL] = red, 0, 20
    return rgb


def placed(rgb, turns=0):
    return np.pad(np.rot90(rgb, turns), [(32, 16), (48, 16), (0, 0)], constant_values=30)


def against(reference, rules=RULES):
    save_image(Path("designs/a.png"), reference)
    return inspector_for(rules, reference="designs")


@pytest.mark.parametrize("turns", range(4))
def test_regions_follow_the_piece_in_a_frame_of_any_size(turns):
    inspector = against(board(LEFT, RIGHT))
    record = inspector.inspect(placed(board(LEFT, RIGHT), turns)).to_json()
    assert (record["verdict"], record["reference"]) == ("pass", "a.png")
    assert (record["pose"]["degrees"] + 90 * turns + 45) % 360 == pytest.approx(45, abs=0.2)
    assert record["reference_sha256"] == hashlib.sha256(Path("designs/a.png").read_bytes()).hexdigest()
    result = inspector.inspect(placed(board(LEFT), turns))
    assert (result.reasons[0], result.cause) == ("right nut: found 0, expected 1", 2)


def test_regions_are_drawn_where_the_piece_lies():
    rgb = placed(board(RIGHT), 2)
    drawn = draw_objects(rgb, against(board(LEFT, RIGHT), "anomalies = false" + RULES).inspect(rgb))
    assert tuple(drawn[32 + 240 - 56, 48 + 320 - 32]) == COLOURS["fail"]


def test_labels_are_judged_where_the_piece_lies():
    inspector, rgb = against(board(LEFT, RIGHT)), placed(board(LEFT, RIGHT), 1)
    observation, labels = inspector.observe(rgb), inspector.detector.detect(rgb)
    assert inspector.allows(labels, observation)
    assert not inspector.allows(labels[0], observation)
    assert not inspector.allows(Detections.empty(labels.classes), observation)


def test_a_large_difference_is_an_anomaly_unless_it_is_ignored():
    damaged = board(LEFT, RIGHT)
    damaged[90:150, 130:190] = 0, 0, 255
    result = against(board(LEFT, RIGHT)).inspect(placed(damaged, 1))
    assert (result.verdict, result.cause) == ("fail", Cause.ANOMALY)
    ignoring = RULES + "[[ignore]]\nregion = [100, 60, 220, 180]"
    assert against(board(LEFT, RIGHT), ignoring).inspect(placed(damaged, 1)).passed


@pytest.mark.parametrize(
    ("rules", "rgb", "cause"),
    [
        (RULES, placed(board(LEFT, RIGHT, seed=1)), Cause.NO_MATCH),
        (RULES, placed(board(LEFT, RIGHT)) * 0, Cause.NO_MATCH),
        (RULES, board(LEFT, RIGHT)[:, :256], Cause.OUT_OF_VIEW),
        (RULES, board(LEFT, RIGHT)[16:, 16:], Cause.OUT_OF_VIEW),  # where an anomaly could be
        ("anomalies = false" + RULES, board(LEFT, RIGHT)[16:, 16:], Cause.OUT_OF_VIEW),  # or a bolt
        (RULES, board(LEFT, RIGHT)[4:, 4:], Cause.NONE),
        ('[[rule]]\nlabel = "bolt"\nmax = 0', board(LEFT, RIGHT)[:, 32:], Cause.OUT_OF_VIEW),
        ('[[rule]]\nlabel = "nut"\ncount = 2', board(LEFT, RIGHT)[:, 32:], Cause.OUT_OF_VIEW),
        ('[[rule]]\nlabel = "nut"\ncount = 2', board(LEFT, RIGHT)[:, :256], Cause.OUT_OF_VIEW),
    ],
    ids=range(9),
)
def test_what_the_rules_cover_must_be_seen(rules, rgb, cause):
    result = against(board(LEFT, RIGHT), rules).inspect(rgb)
    assert (result.verdict, result.cause) == ("uninspected" if cause else "pass", cause)


def test_a_symmetric_piece_is_judged_under_each_fit():
    both, one = board(LEFT, RIGHT, symmetric=True), placed(board(LEFT, symmetric=True))
    assert against(both).inspect(placed(both)).passed
    failed = against(both, "anomalies = false" + RULES).inspect(one)
    assert (failed.verdict, failed.causes) == ("fail", ["ambiguous"])
    assert "nut" not in " ".join(failed.reasons)
    only_left = "anomalies = false" + RULES[: RULES.rindex("[[rule]]")]
    result = against(both, only_left).inspect(one)
    assert (result.verdict, result.cause, result.score) == ("uninspected", Cause.AMBIGUOUS, None)


def test_each_design_has_its_own_rules():
    save_image(Path("designs/b.png"), board(LEFT, seed=1))
    rules = "".join(
        f'[[rule]]\nreference = "{name}"\nlabel = "nut"\ncount = {count}\n'
        for name, count in [("a.png", 2), ("b.png", 1)]
    )
    inspector = against(board(LEFT, RIGHT), rules)
    assert inspector.inspect(placed(board(LEFT, seed=1))).reasons[0] == "nut: found 1, expected 1"
    assert inspector.inspect(placed(board(LEFT))).reasons[0] == "nut: found 1, expected 2"
    write_version_2(Path("m"))  # which forbids nothing by itself
    for top in "", "anomalies = false\n":
        with pytest.raises(RulesError, match=r"no rules for 'b\.png'"):
            against(board(LEFT, RIGHT), top + rules[: rules.rindex("[[rule]]")])


def test_a_frame_at_another_resolution_does_not_pass_for_lack_of_what_the_detector_then_misses():
    rules, faulty = 'anomalies = false\n[[rule]]\nlabel = "bolt"\nmax = 0', board(LEFT)
    inspector = against(board(LEFT), rules)
    faulty[96:112, 160:176, 1] = 150
    assert inspector.inspect(faulty).causes == ["bolt"]
    halved = cv2.resize(faulty, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    assert inspector.inspect(halved).cause == Cause.WRONG_SIZE
    edit_card(familiar=FAMILIAR.model_dump() | {"heights": [120, 120]})  # now the reference is the odd one
    assert against(board(LEFT), rules).inspect(cv2.resize(board(LEFT), (160, 120))).passed


def test_a_part_that_differs_and_leaves_the_detector_less_sure_is_missing():
    write_version_2(Path("m"))
    impostor = board(LEFT)
    impostor[176:192, 256:272] = 140, 0, 250
    result = against(board(LEFT, RIGHT)).inspect(placed(impostor))
    assert result.reasons[0] == "right nut: found 0, expected 1"
    assert against(board(LEFT, RIGHT)).inspect(placed(board(LEFT, RIGHT, red=195))).passed


def with_memory(inspector, memory):
    """The memory is then this function of a picture of 320x240."""
    tool = inspector.observer.tools["anomaly memory"]
    memory.card, tool.memory = SimpleNamespace(size=(320, 240)), memory
    return inspector


@pytest.mark.parametrize(
    ("own", "twins", "causes"),
    [(1.2, 0.5, ["right nut", "anomaly"]), (0.9, 0.5, ["ambiguous"]), (0.7, 0.5, []), (1.2, 1.2, [])],
)
def test_a_part_that_differs_is_held_against_the_training_images(own, twins, causes):
    def memory(rgb):
        heat = np.zeros((15, 20), np.float32)
        heat[RIGHT[::-1]] = own if rgb[184, 264, 2] > 100 else twins
        return Reading(heat, 0)

    edit_card(familiar=FAMILIAR.model_dump() | {"widths": [320, 320], "heights": [240, 240]})
    odd = board(LEFT, RIGHT)
    odd[176:192, 256:272, 2] = 110
    assert with_memory(against(board(LEFT, RIGHT)), memory).inspect(placed(odd, 1)).causes == causes


def test_a_part_is_held_against_the_training_images_in_its_reference_s_light():
    shown = []

    def memory(rgb):
        shown.append(rgb)
        return Reading(np.zeros((15, 20), np.float32), 0)

    reference, odd = board(LEFT, RIGHT), board(LEFT, RIGHT)
    odd[176:192, 256:272, 2] = 150
    with_memory(against(reference), memory).inspect(placed((odd * (1, 0.75, 0.75)).astype(np.uint8)))
    assert shown[0].mean(axis=(0, 1)) == pytest.approx(reference.mean(axis=(0, 1)), rel=0.05)


MEASURED = """
[[rule]]
name = "a"
label = "nut"
count = 1
region = [0, 0, 40, 40]

[[rule]]
name = "b"
label = "nut"
count = 1
region = [40, 40, 80, 96]

[[rule]]
label = "nut"
min_size_mm = 7.5
max_size_mm = 8.5

[[rule]]
between = ["a", "b"]
max_distance_mm = 28.8
"""


def calibrated(size):
    homography = (0.5, 0, 0), (0, 0.5, 0), (0, 0, 1)
    facts = {"square_mm": 5, "corners": 20, "board_share": 1, "error_mm": 0, "worst_mm": 0}
    Calibration(frame_size=size, homography=homography, **facts).save("table.json")
    return inspector_for(MEASURED, calibration="table.json")


def test_sizes_and_distances_are_in_millimetres():
    record = calibrated((160, 96)).inspect(GOOD).to_json()
    assert record["reasons"] == ["a to b: measured 28.84 mm, expected at most 28.8 mm"]
    assert {"size_mm": [8, 8], "centre_mm": [12, 12]}.items() <= min(
        record["detections"], key=lambda each: each["box"]
    ).items()
    assert record["calibration_sha256"] == hashlib.sha256(Path("table.json").read_bytes()).hexdigest()


def test_a_calibration_for_another_frame_size_measures_nothing():
    record = calibrated((320, 192)).inspect(GOOD).to_json()
    assert (record["verdict"], record["cause"]) == ("uninspected", Cause.WRONG_SIZE)
    assert "calibration_sha256" in record
    assert "size_mm" not in record["detections"][0]


@pytest.mark.parametrize("region", ["", "region = [-60, 0, 320, 240]"])
def test_a_loose_part_beside_the_piece_stands_in_for_none_but_can_be_one_too_many(region):
    rules = f'anomalies = false\n[[rule]]\nname = "nut"\nlabel = "nut"\ncount = 2\n{region}'
    inspector, results = against(board(LEFT, RIGHT), rules), []
    for nuts in [LEFT], [LEFT, RIGHT]:
        rgb = placed(board(*nuts))
        rgb[64:80, 16:32] = 230, 0, 20
        results += inspector.inspect(rgb).reasons
    assert results == ["nut: found 1, expected 2", "nut: found 3, expected 2"]
