import cv2
import numpy as np
import pytest

from partsight.boxes import iou, sides
from partsight.models.network import IGNORED
from partsight.runtime.preprocessing import MEAN_COLOUR
from partsight.training.batches import ssd_augmentation
from partsight.training.batches.examples import Example
from partsight.training.batches.ssd_augmentation import augment, choose_crop, distort_colours

BOXES = np.array([[20.0, 30, 80, 100], [120, 60, 180, 110]])


def scene(labels=(0, 1)):
    """A red and a green box on black."""
    pixels = np.zeros((140, 200, 3), np.uint8)
    for channel, (left, top, right, bottom) in enumerate(BOXES.astype(int)):
        pixels[top:bottom, left:right, channel] = 255
    return Example(pixels, BOXES[: len(labels)], np.array(labels, np.int64), "scene")


def painted(pixels, channel):
    others = np.delete(pixels, channel, axis=2).max(axis=2).astype(int)
    x, y, width, height = cv2.boundingRect((pixels[..., channel] - others > 127).astype(np.uint8))
    return [x, y, x + width, y + height]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def true_colours(monkeypatch):
    monkeypatch.setattr(ssd_augmentation, "distort_colours", lambda pixels, _: pixels)


@pytest.mark.usefixtures("true_colours")
def test_boxes_follow_their_pixels(rng):
    whole, counts, expanded = scene(), set(), []
    for _ in range(150):
        made = augment(whole, 150, rng)
        assert made.pixels.shape == (150, 150, 3)
        for box, label in zip(made.boxes, made.labels, strict=True):
            assert painted(made.pixels, label) == pytest.approx(box, abs=1.5)
        counts.add(len(made.labels))
        expanded.append((made.pixels == MEAN_COLOUR).all(axis=2).any())
    assert counts == {0, 1, 2}
    assert 0.35 < np.mean(expanded) < 0.6
    np.testing.assert_array_equal(whole.boxes, BOXES)


@pytest.mark.parametrize(
    ("label", "right", "kept"), [(0, 51, True), (0, 49, False), (IGNORED, 49, True), (IGNORED, 20, False)]
)
def test_an_object_needs_its_centre_in_the_crop_and_a_crowd_any_part(monkeypatch, rng, label, right, kept):
    def crop(size, boxes, rng):
        return np.tile(boxes[0, :2] - BOXES[0, :2], 2).astype(int) + np.array([0, 0, right, 140])

    monkeypatch.setattr(ssd_augmentation, "choose_crop", crop)
    made = augment(scene([label]), 140, rng)
    np.testing.assert_allclose(made.boxes, np.tile([20 * 140 / right, 30, 140, 100], (int(kept), 1)))


def test_an_image_without_objects_or_of_one_pixel_is_augmented(rng):
    for whole in scene([]), scene([])._replace(pixels=np.zeros((1, 1, 3), np.uint8)):
        for _ in range(20):
            made = augment(whole, 30, rng)
            assert (made.pixels.shape, made.boxes.shape) == ((30, 30, 3), (0, 4))


def test_crops_have_the_papers_scales_and_aspects(rng):
    size = np.array([2000, 1400])
    crops = np.array([choose_crop(size, 10 * BOXES, rng) for _ in range(400)])
    width, height = (sides(crops) / size).T
    assert (crops >= 0).all()
    assert (crops[:, 2:] <= size).all()
    assert np.percentile(np.sqrt(width * height), [0, 100]) == pytest.approx([0.3, 1], abs=0.01)
    assert np.percentile(width / height, [0, 100]) == pytest.approx([0.5, 2], rel=0.05)


@pytest.mark.parametrize("least", [0.1, 0.3, 0.5])
def test_a_crop_reaches_its_rules_iou_or_is_the_whole_image(monkeypatch, rng, least):
    monkeypatch.setattr(ssd_augmentation, "LEAST_IOUS", (least,))
    crops = np.array([choose_crop(np.array([200, 140]), BOXES, rng) for _ in range(50)])
    cut = crops[(crops != [0, 0, 200, 140]).any(axis=1)]
    assert least <= iou(cut, BOXES).max(axis=1).min() < least + 0.05


def test_colours_change_within_the_papers_limits(rng):
    pixels = np.array([[[100, 100, 100], [40, 120, 40]]], np.uint8)
    made = np.concatenate([distort_colours(pixels, rng) for _ in range(1000)])
    grey, hue = made[:, 0], cv2.cvtColor(made, cv2.COLOR_RGB2HSV)[:, 1, 0].astype(int)
    assert (grey == grey[:, :1]).all()
    assert (100 - 32) * 0.5 <= grey.min() < 45
    assert 180 < grey.max() <= (100 + 32) * 1.5
    assert (hue.min(), hue.max()) == pytest.approx((60 - 18, 60 + 18), abs=1)
    assert np.mean((made == pixels).all(axis=(1, 2))) == pytest.approx(1 / 16, abs=0.025)
