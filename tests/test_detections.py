import pickle
from dataclasses import replace

import numpy as np
import pytest

from partsight import Detections, PartsightError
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


def test_rows_are_picked_by_class_name():
    assert FOUND["bolt"].scores.tolist() == [0.9, 0.7]
    assert FOUND[["nut", "bolt"]].names == FOUND.names == ["bolt", "nut", "bolt"]
    assert ("nut" in FOUND, "nut" in FOUND["bolt"], len(FOUND[[]])) == (True, False, 0)
    with pytest.raises(PartsightError, match=r"no class 'Nut'.*\['nut', 'bolt'\]"):
        FOUND["Nut"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: FOUND[FOUND.names == "nut"],
        lambda: FOUND[FOUND.names != "nut"],
        lambda: FOUND.labels == "nut",
        lambda: FOUND[:2].labels != "nut",
        lambda: "nut" in FOUND.labels,
        lambda: np.isin(FOUND.labels, ["nut"]),
    ],
)
def test_a_comparison_with_a_name_that_cannot_work_points_to_the_way_that_does(mistake):
    with pytest.raises(PartsightError, match=r'found\["nut"\]'):
        mistake()


def test_labels_compute_like_any_array():
    assert (type(FOUND.labels.max()), type(FOUND.labels + 1)) == (type(np.array([1])[0]), np.ndarray)
    assert np.bincount(FOUND.labels).tolist() == [1, 2]
    assert pickle.loads(pickle.dumps(FOUND))["nut"].labels.tolist() == [0]


def test_a_table_has_its_columns_even_without_rows():
    assert FOUND.to_pandas().iloc[1].tolist() == ["nut", 0.8, 4, 5, 6, 7]
    assert list(FOUND[:0].to_pandas()) == ["label", "score", "left", "top", "right", "bottom"]


def test_a_name_stays_text_in_a_notebook():
    assert "<td>&lt;b&gt;</td>" in replace(FOUND, classes=("<b>", "bolt"))._repr_html_()


@pytest.mark.parametrize("kind", [frozenset, dict.fromkeys, np.array, lambda names: np.array(names, object)])
def test_names_may_come_in_any_collection(kind):
    found = Detections(np.zeros((3, 4)), np.ones(3), np.arange(3), ("nut", "bolt", "rivet"))
    assert found[kind(["rivet", "nut"])].names == ["nut", "rivet"]
    with pytest.raises(PartsightError, match="by its name"):
        np.isin(found.labels, test_elements=kind(["nut"]))
    assert (len(found[set()]), found[[]].to_pandas()["score"].dtype) == (0, float)
