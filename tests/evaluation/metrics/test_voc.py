from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.evaluation.metrics.scoring import score
from tests.evaluation.scenes import CLASSES, dataset, detections, random_scene, row_of_boxes, sample


def area(box):
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def shared(a, b):
    return area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))


def judge_by_loop(labelled, found, label):
    """The score of each detection that counts, best first, and whether it is a hit."""
    ranked = [
        (confidence, image, box)
        for image, one in enumerate(found)
        for box, named, confidence in zip(one.boxes.tolist(), one.labels, one.scores, strict=True)
        if named == label
    ]
    taken, judged = set(), []
    for confidence, image, box in sorted(ranked, key=lambda row: -row[0]):
        truth = labelled.samples[image]
        best, closest, in_crowd = 0, None, False
        for index, other in enumerate(truth.boxes.tolist()):
            if truth.labels[index] != label:
                continue
            overlap = shared(box, other) / (area(box) + area(other) - shared(box, other))
            if truth.crowd[index]:
                in_crowd |= shared(box, other) >= area(box) / 2
            elif overlap > best:
                best, closest = overlap, index
        if best >= 0.5 and truth.difficult[closest]:
            continue
        if best >= 0.5 and (image, closest) not in taken:
            taken.add((image, closest))
            judged.append((confidence, True))
        elif not in_crowd:
            judged.append((confidence, False))
    return judged


def aps_by_loop(judged, objects):
    curve, hits = [], 0
    for place, (_, hit) in enumerate(judged, start=1):
        hits += hit
        curve.append((Fraction(hits, objects), hits / place))

    def height(least):
        return max((precision for recall, precision in curve if recall >= least), default=0)

    eleven_point = sum(height(Fraction(step, 10)) for step in range(11)) / 11
    all_point = sum(height(Fraction(step, objects)) for step in range(1, objects + 1)) / objects
    return 100 * eleven_point, 100 * all_point


def assert_equal_to_loops(labelled, found, threshold):
    scores = score(labelled, found, dict.fromkeys(CLASSES, threshold))
    for label, row in enumerate(scores.classes):
        objects = sum(((one.labels == label) & ~one.difficult & ~one.crowd).sum() for one in labelled.samples)
        judged = judge_by_loop(labelled, found, label)
        reported = [hit for confidence, hit in judged if confidence >= threshold]
        assert (row.objects, row.hits, row.false_alarms) == (objects, sum(reported), reported.count(False))
        expected = aps_by_loop(judged, int(objects)) if objects else (None, None)
        assert (row.voc07_ap, row.voc_ap) == pytest.approx(expected)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.25, 0.5, 1]))
def test_both_aps_and_the_counts_equal_plain_loops(seed, threshold):
    assert_equal_to_loops(*random_scene(seed), threshold)


def test_a_wide_image_that_is_compared_in_strips_equals_plain_loops():
    rng = np.random.default_rng(0)
    boxes = np.array([*row_of_boxes(100), (300, 0, 1500, 10)], float)
    guesses = boxes[rng.integers(0, 101, 1300)] + rng.integers(-2, 3, (1300, 4))
    labelled = dataset(sample(boxes, crowd=[100]))
    assert_equal_to_loops(labelled, [detections(guesses, rng.random(1300))], 0.5)


def test_an_example_worked_by_hand():
    first, second, third, fourth, nothing = row_of_boxes(5)
    labelled = dataset(sample([first, second, third, fourth]))
    scores = score(labelled, [detections([first, nothing, first, second, third], [0.9, 0.8, 0.7, 0.6, 0.5])])
    assert scores.voc_map == pytest.approx(100 * (1 + 0.6 + 0.6) / 4)
    assert scores.voc07_map == pytest.approx(100 * (3 * 1 + 5 * 0.6) / 11)


@pytest.mark.parametrize("hits", [3, 6, 7])
def test_a_recall_that_equals_one_of_the_eleven_points_reaches_it(hits):
    boxes = row_of_boxes(10)
    scores = score(dataset(sample(boxes)), [detections(boxes[:hits], [0.9] * hits)])
    assert scores.voc07_map == pytest.approx(100 * (hits + 1) / 11)


@pytest.mark.parametrize(("right", "expected"), [(5, 100), (4.99, 0)])
def test_an_iou_of_exactly_a_half_is_a_hit(right, expected):
    scores = score(dataset(sample([(0, 0, 10, 10)])), [detections([(0, 0, right, 10)], [0.9])])
    assert (scores.voc_map, scores.ap50) == (expected, expected)


def test_a_difficult_object_excuses_any_number_of_detections():
    plain, hard = row_of_boxes(2)
    labelled = dataset(sample([plain, hard], difficult=[1]))
    scores = score(labelled, [detections([hard, hard, plain], [0.9, 0.8, 0.7])])
    assert (scores.objects, scores.voc_map, scores.precision, scores.recall) == (1, 100, 100, 100)
