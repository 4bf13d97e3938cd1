import cv2
import numpy as np
import pytest

from partsight.detections import Detections
from partsight.runtime.false_alarms import FalseAlarms


def design(seed):
    coarse = np.random.default_rng(seed).integers(0, 2, (20, 20), np.uint8) * 255
    return cv2.cvtColor(cv2.resize(coarse, (200, 200), interpolation=cv2.INTER_NEAREST), cv2.COLOR_GRAY2RGB)


def box(*corners, label=0):
    return Detections(np.array([corners], float), np.array([0.8]), np.array([label]), ("pit", "screw"))


@pytest.fixture
def known():
    return FalseAlarms.from_bytes(FalseAlarms.of(design(0), box(60, 60, 100, 100), [0]).to_bytes())


def test_the_same_place_is_known_when_it_has_moved_in_other_light_and_has_another_box(known):
    again = np.roll(design(0), (13, 40), axis=(0, 1)) // 2 + 20
    assert not len(known.removed_from(box(98, 76, 142, 115), again))


def test_another_place_another_class_and_a_defect_on_that_very_place_are_kept(known):
    marked = design(0)
    marked[75:87, 75:87] = 255 - marked[75:87, 75:87]
    assert len(known.removed_from(box(60, 60, 100, 100), design(1)))
    assert len(known.removed_from(box(60, 60, 100, 100, label=1), design(0)))
    assert len(known.removed_from(box(60, 60, 100, 100), marked))
