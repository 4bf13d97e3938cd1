import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.detections import Detections
from partsight.runtime.card import Suppression
from partsight.runtime.nms import least_candidate, suppress


def overlap(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def suppress_by_loop(boxes, scores, labels, rule):
    """Rows of a score, a label and a box."""
    kept, voters = {}, {}
    for index in sorted(range(len(boxes)), key=lambda index: -scores[index]):
        overlaps = {other: overlap(boxes[index], boxes[other]) for other in kept}
        if better := [
            other for other in kept if labels[other] == labels[index] and overlaps[other] > rule.iou
        ]:
            voters[better[0]] += [index] * rule.voting
        else:
            rivals = [scores[other] for other in kept if overlaps[other] > 0.8 and rule.second_opinions]
            kept[index], voters[index] = scores[index] * (1 - max(rivals, default=0)), [index]
    rows = []
    for index in sorted(kept, key=lambda index: -kept[index]):
        weights = [max(0, scores[voter] - scores[index] / 4) for voter in voters[index]]
        rows.append([kept[index], labels[index], *np.average(boxes[voters[index]], axis=0, weights=weights)])
    return np.reshape(rows, (-1, 6))


@given(
    st.integers(0, 999),
    st.sampled_from([0, 1, 2, 150]),
    st.builds(
        Suppression,
        iou=st.sampled_from([0.1, 0.3, 0.55]),
        second_opinions=st.booleans(),
        voting=st.booleans(),
    ),
    st.sampled_from([100, 900]),
    st.sampled_from([0, 0.3, 0.9]),
)
def test_suppression_gives_the_same_boxes_as_a_plain_loop_whatever_the_least_score(
    seed, count, rule, frame, least
):
    rng = np.random.default_rng(seed)
    corners, sides = rng.uniform(0, frame, (12, 2)), rng.uniform(8, 120, (12, 2))
    boxes = np.hstack([corners, corners + sides])[rng.integers(12, size=count)] + rng.uniform(
        -3, 3, (count, 4)
    )
    scores, labels = rng.uniform(0.01, 1, count).round(2), rng.integers(3, size=count)
    candidates = Detections(boxes, scores, labels, ("a", "b", "c"))[scores >= least_candidate(rule, least)]
    found, wanted = suppress(candidates, rule, least), suppress_by_loop(boxes, scores, labels, rule)
    assert np.column_stack([found.scores, found.labels, found.boxes]) == pytest.approx(
        wanted[wanted[:, 0] >= least]
    )
