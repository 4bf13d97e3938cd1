from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.evaluation.metrics.scoring import score
from partsight.evaluation.thresholds import choose_thresholds
from tests.evaluation.scenes import CLASSES, dataset, detections, random_scene, row_of_boxes, sample


def scene(*per_class):
    """One image for each class, from its number of objects and the scores of its hits and false alarms."""
    samples, found = [], []
    for label, (objects, hits, false_alarms) in enumerate(per_class):
        samples.append(sample(row_of_boxes(objects), [label] * objects))
        boxes = row_of_boxes(len(hits)) + row_of_boxes(len(false_alarms), top=50)
        found.append(detections(boxes, [*hits, *false_alarms], [label] * len(boxes)))
    return dataset(*samples), found


def f1(labelled, found, thresholds):
    scores = score(labelled, found, thresholds)
    return 2 * scores.hits / (scores.hits + scores.false_alarms + scores.objects)


def test_each_class_gets_the_middle_of_its_own_gap():
    chosen = choose_thresholds(*scene((10, [0.9] * 10, [0.7]), (10, [0.3] * 10, [0.1])))
    assert (chosen["nut"], chosen["bolt"]) == (0.8, 0.2)


def test_a_perfect_model_gets_room_on_both_sides():
    assert choose_thresholds(*scene((20, [0.99] * 20, []))) == dict.fromkeys(CLASSES, 0.5)


@pytest.mark.parametrize("nuts", [(20, [], []), (20, [], [0.9, 0.1]), (0, [], [0.3]), (20, [0.005], [])])
def test_without_a_single_hit_every_class_gets_a_half(nuts):
    assert choose_thresholds(*scene(nuts)) == dict.fromkeys(CLASSES, 0.5)


def test_a_timid_model_gets_a_low_threshold():
    assert choose_thresholds(*scene((20, [0.05] * 20, [0.03] * 90)))["nut"] == 0.04


@pytest.mark.parametrize("bolts", [(2, [0.95, 0.9], []), (12, [], [0.1])])
def test_a_rare_absent_or_never_found_class_takes_the_pooled_threshold(bolts):
    chosen = choose_thresholds(*scene((50, [0.4] * 50, [0.2] * 50), bolts))
    assert chosen == dict.fromkeys(CLASSES, 0.3)  # of which the third is absent


def test_one_lucky_detection_does_not_drag_the_threshold_to_it():
    chosen = choose_thresholds(*scene((42, [0.9] * 40 + [0.06], [0.05] * 100)))
    assert chosen["nut"] == pytest.approx(0.475)


def test_nor_does_it_where_that_detection_makes_the_class_flawless():
    chosen = choose_thresholds(*scene((126, [0.9] * 125 + [0.12], [0.1] * 50)))
    assert chosen["nut"] == pytest.approx(0.5)


def test_equal_scores_are_not_parted():
    assert choose_thresholds(*scene((20, [0.8] * 10 + [0.4] * 10, [0.4] * 200)))["nut"] == 0.6


def with_good_pieces(alarms, weakest_hits):
    """A hundred nuts, and thirty good pieces of which some have a false alarm."""
    labelled, found = scene((100, [0.9] * (100 - len(weakest_hits)) + weakest_hits, []))
    good = [detections(row_of_boxes(1), [score], [0]) for score in alarms + [0.02] * (30 - len(alarms))]
    return dataset(*labelled.samples, *[sample([], [])] * 30), found + good


def test_good_pieces_raise_the_threshold_over_false_alarms_that_f1_would_bear():
    labelled, found = with_good_pieces([0.55] * 3, [0.5] * 3)
    chosen = choose_thresholds(labelled, found)["nut"]
    assert 0.6 < chosen < 0.9
    assert f1(labelled, found, {"nut": 0.4}) > f1(labelled, found, {"nut": chosen})


def test_good_pieces_never_cost_many_hits_and_change_nothing_when_they_pass():
    assert choose_thresholds(*with_good_pieces([0.7] * 12, [0.6] * 20))["nut"] <= 0.6
    assert choose_thresholds(*with_good_pieces([], []))["nut"] == pytest.approx(0.46)


def few_objects(boxes, scores, alarms_on_faulty=()):
    """Five cracks, and thirty good pieces that score next to nothing."""
    found = detections(boxes + row_of_boxes(len(alarms_on_faulty), top=50), [*scores, *alarms_on_faulty])
    good = [detections(row_of_boxes(1), [0.02])] * 30
    return dataset(sample(row_of_boxes(5), [0] * 5), *[sample([], [])] * 30), [found, *good]


def test_a_few_objects_far_above_the_good_pieces_leave_room_for_fainter_ones_even_in_a_poor_box():
    boxes = row_of_boxes(5)
    left, top, right, bottom = boxes[4]
    boxes[4] = (left, top, left + (right - left) / 3, bottom)
    assert 0.05 < choose_thresholds(*few_objects(boxes, [0.8] * 4 + [0.3]))["nut"] < 0.25


def test_that_room_is_not_made_where_it_would_spoil_the_counts():
    assert choose_thresholds(*few_objects(row_of_boxes(5), [0.6] * 5, [0.4] * 40))["nut"] > 0.4


def test_a_part_under_a_defect_does_not_count_as_finding_it_and_its_threshold_never_falls():
    boxes, faint = row_of_boxes(20), np.linspace(0.45, 0.8, 20).tolist()
    labels = [0] * 20 + [1] * 20
    pieces = dataset(sample(boxes * 2, labels), *[sample([], [])] * 20)
    found = [detections(boxes * 2, faint + [0.97] * 20, labels), *[detections(boxes[:1], [0.35])] * 20]
    assert choose_thresholds(pieces, found, parts=["bolt"])["nut"] < faint[1]

    pieces, found = few_objects(row_of_boxes(5), [0.8] * 4 + [0.3])
    assert choose_thresholds(pieces, found)["nut"] < choose_thresholds(pieces, found, parts=["nut"])["nut"]


def unlabelled(truth):
    return replace(sample(), truth=truth, labelled=False)


def test_what_is_found_on_faulty_pieces_and_the_parts_on_good_ones_are_no_false_alarms():
    labelled, found = scene((20, [0.8] * 20, [0.2] * 20))
    nuts = [detections(row_of_boxes(4), [0.6] * 4)] * 30
    for truth, held in ("faulty", ()), ("good", ("nut",)):
        pieces = dataset(*labelled.samples, *[unlabelled(truth)] * 30)
        assert choose_thresholds(pieces, found + nuts, held)["nut"] == 0.5
        assert score(pieces, found + nuts, {"nut": 0.5}, held).false_alarms == 0
    assert choose_thresholds(pieces, found + nuts)["nut"] > 0.6


def test_faulty_pieces_without_boxes_keep_the_threshold_from_rising_over_them():
    labelled, found = with_good_pieces([0.55] * 3, [0.5] * 3)
    pieces = dataset(*labelled.samples, *[unlabelled("faulty")] * 20)
    assert choose_thresholds(pieces, found + [detections(row_of_boxes(1), [0.58])] * 20)["nut"] <= 0.58


def test_small_validation_sets_give_thresholds_that_hold_on_new_images():
    rng = np.random.default_rng(0)

    def draw(objects):
        return scene((objects, rng.beta(7, 3, objects), rng.beta(0.7, 6, 3 * objects)))

    def at_best_f1(labelled, found):
        scores = np.sort(found[0].scores)[-25:]
        return max(({"nut": least} for least in scores), key=lambda cut: f1(labelled, found, cut))

    new = draw(1000)
    small_sets = [draw(12) for _ in range(15)]
    ours = np.mean([f1(*new, choose_thresholds(*small)) for small in small_sets])
    assert ours > np.mean([f1(*new, at_best_f1(*small)) for small in small_sets])
    assert ours > max(f1(*new, {"nut": least}) for least in np.linspace(0.2, 0.7, 11)) - 0.02


@given(st.integers(0, 10**6))
def test_every_class_gets_a_plain_number_within_bounds(seed):
    chosen = choose_thresholds(*random_scene(seed))
    assert tuple(chosen) == CLASSES
    assert all(type(threshold) is float and 0.01 <= threshold < 1 for threshold in chosen.values())
