import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.detections import Detections
from partsight.inspection.objects import Objects
from partsight.inspection.regions import Region
from partsight.inspection.rules import CountRule, DistanceRule, SizeRule

CLASSES = ("nut", "bolt", "螺栓")
seeds, labels = st.integers(0, 999), st.sets(st.sampled_from(CLASSES), min_size=1).map(sorted)


def scattered(seed):
    rng = np.random.default_rng(seed)
    middles, reach = rng.integers(1, 11, (8, 2)) * 10.0, rng.integers(1, 10, (8, 2))
    found = Detections(
        np.hstack([middles - reach, middles + reach]), np.ones(8), rng.integers(3, size=8), CLASSES
    )
    return Objects.of(found).with_strengths(rng.uniform(0.2, 3, 8))


def plainly(*rows):
    names, boxes = [row[0] for row in rows], np.reshape([row[1:] for row in rows], (-1, 4)).astype(float)
    return Objects.of(
        Detections(boxes, np.ones(len(rows)), np.array([*map(CLASSES.index, names)], int), CLASSES)
    )


@given(seeds, labels, st.booleans(), st.integers(0, 4), st.sampled_from([None, 10]))
def test_a_rule_counts_as_a_plain_loop_does(seed, labels, regional, number, over):
    objects, count = scattered(seed), 0
    for name, box, strength in zip(objects.found.names, objects.found.boxes, objects.strengths, strict=True):
        left, top, right, bottom = box
        inside = not regional or (20 <= (left + right) / 2 <= 80 and 30 <= (top + bottom) / 2 <= 70)
        count += name in labels and inside and strength >= 1 and max(right - left, bottom - top) > (over or 0)
    for limits, holds in [
        ({"count": number}, count == number),
        ({"max": number}, count <= number),
        ({"min": number + 1}, count > number),
        ({"min": number, "max": number + 1}, number <= count <= number + 1),
    ]:
        region = {"region": [20, 30, 80, 70]} if regional else {}
        check = CountRule(label=labels, over_px=over, **region, **limits).check(objects)
        assert (check.holds, check.nearness < 1, check.score < 1) == (holds,) * 3


@given(seeds, labels, st.integers(2, 18), st.sampled_from(["longer", "shorter", "width", "height"]))
def test_a_size_rule_blames_what_a_plain_loop_does(seed, labels, most, side):
    objects, blamed = scattered(seed), []
    for name, box, strength in zip(objects.found.names, objects.found.boxes, objects.strengths, strict=True):
        width, height = box[2:] - box[:2]
        sizes = {
            "longer": max(width, height),
            "shorter": min(width, height),
            "width": width,
            "height": height,
        }
        blamed.append(name in labels and strength >= 1 and sizes[side] > most)
    check = SizeRule(label=labels, max_size_px=most, side=side).check(objects)
    assert (check.culprits.tolist(), check.holds, check.score < 1) == (
        blamed,
        not any(blamed),
        not any(blamed),
    )


@given(seeds)
def test_a_polygon_holds_the_points_that_it_winds_around(seed):
    rng = np.random.default_rng(seed)
    angles = (np.arange(7) + rng.uniform(0, 0.9, 7)) * 2 * math.pi / 7
    corners = 50 + rng.uniform(5, 45, (7, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    points = rng.uniform(0, 100, (50, 2))
    rays = (corners[:, None] - points) @ [1, 1j]
    turns = np.angle(np.roll(rays, 1, axis=0) / rays).sum(axis=0)
    assert Region.parse(corners.tolist()).contains(points).tolist() == (abs(turns) > 1).tolist()


LEFT = CountRule(name="left", label="nut", count=1, region=[0, 0, 20, 20])
RIGHT = CountRule(name="right", label="bolt", min=1, region=[20, 0, 99, 99])


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (CountRule(name="top right screw", label="螺栓", count=1), "top right screw: found 0, expected 1"),
        (
            CountRule(name="no defects", label=list(CLASSES), max=0),
            "no defects: found 3 (2 nut, 1 bolt), expected none",
        ),
        (CountRule(name="clean", label="bolt", max=0), "clean: found 1 (bolt), expected none"),
        (
            CountRule(label=list(CLASSES), min=4),
            "nut, bolt or 螺栓: found 3 (2 nut, 1 bolt), expected at least 4",
        ),
        (
            CountRule(label="nut", min=2, max=3, region=[0, 0, 20, 20]),
            "nut in [0, 0, 20, 20]: found 1, expected 2 to 3",
        ),
        (CountRule(label="nut", max=0, over_px=15), "nut: found 1 over 15 px, expected none"),
        (SizeRule(label="nut", max_size_px=20), "nut: measured 20.04 px, expected at most 20 px"),
        (
            SizeRule(label="nut", min_size_px=30, max_size_px=40),
            "nut: measured 10 px and 1 more out of limits, expected 30 to 40 px",
        ),
        (SizeRule(label="螺栓", min_size_px=5), "螺栓: found none to measure, expected at least 5 px"),
        (
            DistanceRule(between=(LEFT, RIGHT), min_distance_px=51),
            "left to right: measured 50 px, expected at least 51 px",
        ),
        (
            DistanceRule(name="gap", between=(LEFT, LEFT), max_distance_px=9),
            "gap: needs one object of its own at each end, found 1 and 1",
        ),
    ],
)
def test_a_broken_rule_reads_well(rule, reason):
    check = rule.check(plainly(("nut", 0, 0, 10, 10), ("bolt", 30, 40, 40, 50), ("nut", 60, 60, 80.04, 70)))
    assert (check.holds, str(check), check.score >= 1) == (False, reason, True)
