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


def suppress_by_loop(boxes, scores, labels, rule, thresholds):
    """Rows of a score, a label and a box."""

    def priority(index):
        score, threshold = scores[index], thresholds[labels[index]]
        return -(1 + score if score >= threshold else score / threshold)

    kept, voters, leaders = {}, {}, {}
    order = sorted(range(len(boxes)), key=priority)
    for place, index in enumerate(order):
        overlaps = {other: overlap(boxes[index], boxes[other]) for other in kept}
        if better := [
            other for other in kept if labels[other] == labels[index] and overlaps[other] > rule.iou
        ]:
            voters[better[0]] += [index] * rule.voting
            continue
        kept[index], voters[index] = scores[index], [index]
        if index in leaders:
            kept[index] *= 1 - scores[leaders[index]]
        elif rule.second_opinions and scores[index] >= 0.05:
            best = {}
            for other in order[place:]:
                taken = any(
                    labels[k] == labels[other] and overlap(boxes[k], boxes[other]) > rule.iou for k in kept
                )
                if overlap(boxes[index], boxes[other]) > 0.8 and not taken and other not in leaders:
                    leaders[other], best[labels[other]] = (
                        index,
                        max(best.get(labels[other], 0), scores[other]),
                    )
            kept[index] = min(1, scores[index] + sum(score for score in best.values() if score >= 0.05))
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
    scores, thresholds = scores**3, rng.uniform(0.1, 0.9, 3)
    candidates = Detections(boxes, scores, labels, ("a", "b", "c"))[scores >= least_candidate(rule, 3, least)]
    found = suppress(candidates, rule, thresholds, least)
    wanted = suppress_by_loop(boxes, scores, labels, rule, thresholds)
    assert np.column_stack([found.scores, found.labels, found.boxes]) == pytest.approx(
        wanted[wanted[:, 0] >= least]
    )
