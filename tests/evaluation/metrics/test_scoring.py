import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.detections import Detections
from partsight.errors import DatasetError
from partsight.evaluation.metrics.scoring import score
from tests.evaluation.scenes import CLASSES, dataset, detections, random_scene, row_of_boxes, sample

APS = ("ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large", "voc07_map", "voc_map")


def test_perfect_detections_score_100_and_undefined_figures_are_none():
    boxes = row_of_boxes(2)
    figures = score(dataset(sample(boxes, [0, 1])), [detections(boxes, [0.9, 0.8], [0, 1])]).to_json()
    assert [figures[name] for name in APS] == [100, 100, 100, 100, None, None, 100, 100]
    rivet = figures["classes"][2]
    assert [rivet[name] for name in ("ap", "ap50", "voc_ap", "precision", "recall")] == [None] * 5
    assert figures["notes"] == []


def test_finding_nothing_scores_0_and_has_no_precision():
    scores = score(dataset(sample(row_of_boxes(2))), [detections()])
    assert (scores.ap, scores.voc07_map, scores.voc_map, scores.recall) == (0, 0, 0, 0)
    assert scores.precision is None


@pytest.mark.parametrize("classes", [CLASSES, ()])
def test_good_parts_alone_have_no_ap_but_their_false_alarms_count(classes):
    found = [detections(row_of_boxes(3), [0.9, 0.6, 0.1]), detections()]
    figures = score(dataset(sample(), sample(), classes=classes), found, {"nut": 0.5}).to_json()
    assert [figures[name] for name in APS] == [None] * len(APS)
    assert (figures["false_alarms"], figures["precision"], figures["recall"]) == (2, 0, None)


def test_thresholds_cut_precision_and_recall_but_not_ap():
    boxes = row_of_boxes(4)
    labelled = dataset(sample(boxes, [0, 0, 1, 1]))
    found = [detections(boxes, [0.5, 0.3, 0.5, 0.3], [0, 0, 1, 1])]
    scores = score(labelled, found, {"nut": 0.5, "bolt": 0.2})
    assert [(row.threshold, row.recall) for row in scores.classes[:2]] == [(0.5, 50), (0.2, 100)]
    assert (scores.ap, scores.recall) == (100, 75)


def test_a_class_that_one_side_lacks_is_scored_and_named():
    boxes = row_of_boxes(3)
    labelled = dataset(sample(boxes[:2], [0, 1]), classes=("nut", "bolt"))
    scores = score(labelled, [detections(boxes[::2], [0.9, 0.9], [1, 0], classes=("washer", "nut"))])
    rows = [(row.name, row.ap, row.hits, row.false_alarms) for row in scores.classes]
    assert rows == [("nut", 100, 1, 0), ("bolt", 0, 0, 0), ("washer", None, 0, 1)]
    assert (scores.ap, scores.precision, scores.recall) == (50, 50, 50)
    assert "['bolt']" in scores.notes[0]
    assert "['washer']" in scores.notes[1]


def test_no_shared_class_is_an_error_that_lists_both_sides():
    with pytest.raises(DatasetError, match=r"\['nut'\].*\['Nut'\]"):
        score(dataset(sample(row_of_boxes(1)), classes=("nut",)), [detections(classes=("Nut",))])


def test_detections_must_come_for_every_image():
    with pytest.raises(ValueError, match="2 images, not 1"):
        score(dataset(sample(), sample()), [detections()])


def test_a_detection_without_area_is_a_false_alarm_even_inside_a_crowd():
    scores = score(dataset(sample([(0, 0, 99, 99)], crowd=[0])), [detections([(5, 5, 5, 9)], [0.9])])
    assert scores.false_alarms == 1


@given(st.integers(0, 10**6))
def test_class_order_and_number_types_change_nothing(seed):
    labelled, found = random_scene(seed)
    reordered = [
        Detections(one.boxes.astype(np.float32), one.scores, (2 - one.labels).astype(np.int32), CLASSES[::-1])
        for one in found
    ]
    figures = score(labelled, found).to_json()
    assert score(labelled, reordered).to_json() == figures
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures


@pytest.mark.parametrize(("count", "capped", "uncapped"), [(100, 100, None), (400, 100 * 26 / 101, 100)])
def test_an_ap_without_cocos_cap_is_given_where_the_cap_bites(count, capped, uncapped):
    boxes = row_of_boxes(count)
    scores = score(dataset(sample(boxes, [0] * count)), [detections(boxes, [0.9] * count, [0] * count)])
    assert (scores.ap, scores.ap_uncapped, scores.ap50_uncapped) == (
        pytest.approx(capped),
        uncapped,
        uncapped,
    )


@pytest.mark.parametrize("seed", range(20))
def test_exact_counts_are_those_of_a_plain_loop(seed):
    labelled, found = random_scene(seed, images=12, most_objects=2, most_detections=3)
    plain = [sample(each.boxes, each.labels) for each in labelled.samples]
    scores = score(dataset(*plain), found, dict.fromkeys(CLASSES, 0.5))
    exact = np.array(
        [
            [
                list(own.labels).count(label) == seen[seen.scores >= 0.5].names.count(name)
                for label, name in enumerate(CLASSES)
            ]
            for own, seen in zip(plain, found, strict=True)
        ]
    )
    assert scores.exact_counts == pytest.approx(100 * exact.all(axis=1).mean())
    assert [row.exact_counts for row in scores.classes] == pytest.approx(100 * exact.mean(axis=0))


def test_a_difficult_object_may_be_counted_or_not():
    labelled = dataset(*[sample(row_of_boxes(2), difficult=[1])] * 3)
    found = [detections(row_of_boxes(count), [0.9] * count) for count in (1, 2, 3)]
    assert score(labelled, found).exact_counts == pytest.approx(200 / 3)
