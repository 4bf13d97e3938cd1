import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from partsight.evaluation.metrics import coco
from partsight.evaluation.metrics.matching import pair_up
from partsight.evaluation.metrics.scoring import score
from tests.evaluation.scenes import dataset, detections, random_scene, row_of_boxes, sample


def run_pycocotools(labelled, found):
    def entry(image, label, box):
        left, top, right, bottom = box
        return {"image_id": image, "category_id": int(label), "bbox": [left, top, right - left, bottom - top]}

    objects = [
        entry(image, label, box) | {"area": area, "iscrowd": int(crowd)}
        for image, one in enumerate(labelled.samples)
        for box, label, area, crowd in zip(one.boxes, one.labels, one.areas, one.crowd, strict=True)
    ]
    results = [
        entry(image, label, box) | {"score": confidence}
        for image, one in enumerate(found)
        for box, label, confidence in zip(one.boxes, one.labels, one.scores, strict=True)
    ]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(labelled))],
        "categories": [{"id": label} for label in range(len(labelled.classes))],
        "annotations": [one | {"id": number} for number, one in enumerate(objects, start=1)],
    }
    truth.createIndex()
    run = COCOeval(truth, truth.loadRes(results), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    return run


def assert_equal_to_pycocotools(labelled, found):
    run = run_pycocotools(labelled, found)
    expected = run.eval["precision"][..., -1].mean(axis=1).transpose(1, 2, 0)
    ours = coco.average_precisions(pair_up(labelled, found))
    np.testing.assert_allclose(np.nan_to_num(ours, nan=-1), expected, atol=1e-12)

    scores = score(labelled, found)
    summary = [scores.ap, scores.ap50, scores.ap75, scores.ap_small, scores.ap_medium, scores.ap_large]
    assert summary == pytest.approx([None if figure < 0 else 100 * figure for figure in run.stats[:6]])


@given(st.integers(0, 10**6))
def test_every_class_size_and_iou_equals_pycocotools(seed):
    assert_equal_to_pycocotools(*random_scene(seed))


@pytest.mark.parametrize("seed", range(3))
def test_images_with_far_more_than_100_detections_of_a_class_equal_pycocotools(seed):
    assert_equal_to_pycocotools(*random_scene(seed, images=3, most_objects=40, most_detections=1500))


def test_of_two_equally_close_objects_the_later_is_taken():
    labelled = dataset(sample([(0, 0, 40, 40), (20, 0, 60, 40)]))
    found = [detections([(10, 0, 50, 40), (0, 0, 40, 40)], [0.9, 0.8])]
    assert score(labelled, found).ap50 == 100
    assert_equal_to_pycocotools(labelled, found)


def test_only_coco_stops_at_100_detections_and_a_note_says_so():
    boxes = row_of_boxes(200)
    scores = score(dataset(sample(boxes)), [detections(boxes, [0.9] * 200)])
    assert scores.ap == pytest.approx(100 * 51 / 101)
    assert (scores.voc_map, scores.recall) == (100, 100)
    assert "leaves out 100 hits" in scores.notes[0]


def test_a_difficult_object_is_an_ordinary_one():
    boxes = row_of_boxes(2)
    scores = score(dataset(sample(boxes, difficult=[1])), [detections(boxes[:1], [0.9])])
    assert scores.ap == pytest.approx(100 * 51 / 101)
    assert scores.voc_map == 100
