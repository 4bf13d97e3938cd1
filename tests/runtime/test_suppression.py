import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.runtime.suppression import suppress


def overlap(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def suppress_by_loop(boxes, scores, labels, max_iou, second_opinions):
    kept = {}
    for index in sorted(range(len(boxes)), key=lambda index: -scores[index]):
        overlaps = {other: overlap(boxes[index], boxes[other]) for other in kept}
        if not any(labels[other] == labels[index] and iou > max_iou for other, iou in overlaps.items()):
            rivals = [scores[other] for other, iou in overlaps.items() if iou > 0.8 and second_opinions]
            kept[index] = scores[index] * (1 - max(rivals, default=0))
    return kept


@given(
    st.integers(0, 999),
    st.sampled_from([0, 1, 2, 150]),
    st.sampled_from([0.1, 0.3, 0.55]),
    st.booleans(),
    st.sampled_from([100, 900]),
)
def test_suppression_keeps_the_same_boxes_as_a_plain_loop(seed, count, max_iou, second_opinions, frame):
    rng = np.random.default_rng(seed)
    corners, sides = rng.uniform(0, frame, (12, 2)), rng.uniform(8, 120, (12, 2))
    boxes = np.hstack([corners, corners + sides])[rng.integers(12, size=count)] + rng.uniform(
        -3, 3, (count, 4)
    )
    scores, labels = rng.random(count).round(2), rng.integers(3, size=count)
    kept, final = suppress(boxes, scores, labels, max_iou, second_opinions=second_opinions)
    assert dict(zip(kept.tolist(), final, strict=True)) == pytest.approx(
        suppress_by_loop(boxes, scores, labels, max_iou, second_opinions)
    )
    assert (np.diff(final) <= 0).all()
