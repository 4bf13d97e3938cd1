import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from partsight.evaluation.metrics.matching import pair_up
from partsight.evaluation.metrics.scoring import score
from partsight.evaluation.mistakes import confusion, find_mistakes
from tests.evaluation.scenes import dataset, detections, random_scene, row_of_boxes, sample


def test_each_kind_of_mistake_is_named_once_and_worst_first():
    boxes = row_of_boxes(4)
    found = detections(
        [*boxes[:3], *row_of_boxes(1, top=50), boxes[0]], [0.9, 0.8, 0.3, 0.95, 0.6], [0, 1, 0, 1, 0]
    )
    pairing = pair_up(dataset(sample(boxes, [0] * 4)), [found])
    mistakes = find_mistakes(pairing, np.full(len(pairing.classes), 0.5))
    assert [(each.kind, each.labelled, each.found, each.score, each.on_a_label) for each in mistakes] == [
        ("false alarm", None, 1, 0.95, False),
        ("mix-up", 0, 1, 0.8, False),
        ("false alarm", None, 0, 0.6, True),
        ("miss", 0, None, 0, False),
        ("miss", 0, None, 0.3, False),
    ]


@given(st.integers(0, 10**6), st.sampled_from([0, 0.5]))
def test_the_confusion_matrix_adds_up_to_the_scores(seed, threshold):
    labelled, found = random_scene(seed)
    pairing = pair_up(labelled, found)
    rows = score(labelled, found, dict.fromkeys(pairing.classes, threshold)).classes
    counts = confusion(find_mistakes(pairing, np.full(len(rows), threshold)), [row.hits for row in rows])
    assert counts.sum(axis=1)[:-1].tolist() == [row.objects for row in rows]
    assert counts.sum(axis=0)[:-1].tolist() == [row.hits + row.false_alarms for row in rows]
