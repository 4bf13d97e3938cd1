import numpy as np
import pytest

from partsight import Detections
from partsight.boxes import iou

FOUND = Detections(
    np.arange(12.0).reshape(3, 4), np.array([0.9, 0.8, 0.7]), np.array([1, 0, 1]), ("nut", "bolt")
)


def test_rows_are_picked_as_from_an_array():
    assert FOUND[FOUND.labels == 1].scores.tolist() == [0.9, 0.7]
    assert FOUND[-1].boxes.tolist() == [[8, 9, 10, 11]]
    assert FOUND[:2].counts() == {"nut": 1, "bolt": 1}
    assert [row.names for row in FOUND] == [["bolt"], ["nut"], ["bolt"]]


def test_arrays_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="shapes"):
        Detections(FOUND.boxes, FOUND.scores[:2], FOUND.labels, FOUND.classes)


def test_iou_of_equal_shifted_apart_and_empty_boxes():
    others = np.array([[0, 0, 4, 2], [2, 0, 6, 2], [5, 5, 6, 6], [1, 1, 1, 1]], float)
    assert iou(others[:1], others)[0] == pytest.approx([1, 1 / 3, 0, 0])
    assert iou(others[:0], others).shape == (0, 4)
