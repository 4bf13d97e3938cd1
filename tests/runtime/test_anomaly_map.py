import cv2
import numpy as np
import pytest

from partsight.runtime.anomaly_map import AnomalyMap


def map_with(cells):
    heat = np.full((10, 20), 0.1, np.float32)
    for (column, row), value in cells.items():
        heat[row, column] = value
    return AnomalyMap(heat, (200, 50))


def test_an_area_over_the_limit_is_one_box_in_pixels_of_the_photograph():
    found = map_with({(2, 3): 1.5, (3, 3): 3, (4, 3): 0.95, (15, 8): 1, (9, 9): 0.8}).detections()
    assert found.boxes.tolist() == [[20, 15, 40, 20], [150, 40, 160, 45]]
    assert (found.scores.tolist(), found.names) == ([0.75, 0.5], ["anomaly"] * 2)


def test_a_peak_under_the_limit_is_a_box_but_the_foot_of_another_is_not():
    found = map_with({(3, 3): 3, (4, 3): 0.95, (9, 9): 0.8}).detections(min_score=0.3)
    assert found.scores == pytest.approx([0.75, 0.8 / 1.8])


@pytest.mark.parametrize("seed", range(5))
def test_a_lower_score_only_adds_boxes_and_the_best_is_the_peak(seed):
    heat = cv2.GaussianBlur(np.random.default_rng(seed).random((30, 40), np.float32) ** 4, (0, 0), 1)
    anomalies = AnomalyMap(heat * (1.5 + seed / 3), (400, 300))
    every = anomalies.detections(0)
    assert every.scores[0] == pytest.approx(anomalies.peak / (1 + anomalies.peak))
    for least in 0.3, 0.41, 0.5, 0.55:
        assert anomalies.detections(least).boxes.tolist() == every[every.scores >= least].boxes.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_an_ignored_polygon_clears_the_cells_that_opencv_finds_inside(seed):
    polygon = np.random.default_rng(seed).uniform(-20, 120, (5, 2)).astype(np.float32)
    heat = AnomalyMap(np.ones((10, 20), np.float32), (100, 100)).without([polygon]).heat
    for row, column in np.ndindex(heat.shape):
        inside = cv2.pointPolygonTest(polygon, (5 * column + 2.5, 10 * row + 5.0), False) > 0
        assert heat[row, column] == (not inside)
