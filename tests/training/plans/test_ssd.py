import cv2
import numpy as np
import pytest

from partsight.runtime.card import Caps
from partsight.training.plans import ssd
from tests.training.plans.plans import drawn, plan_for, step_context, white_box


def test_inference_is_the_papers(tmp_path):
    plan = plan_for("ssd300", drawn(tmp_path))
    assert (plan.SUPPRESSION.iou, plan.CAPS) == (0.45, Caps(min_score=0.01, per_class=400, per_image=200))
    assert plan.preprocessing.frame_size(500, 375) == (300, 300)


@pytest.mark.parametrize(
    ("model", "asked", "built"),
    [("ssd300", None, None), ("fpef-ssd300", None, "nearest"), ("fpef-ssd300", "learned", "learned")],
)
def test_only_fpef_has_an_upsampler(tmp_path, model, asked, built):
    assert plan_for(model, drawn(tmp_path), upsample=asked).architecture["upsample"] == built


def test_without_augmentation_an_epoch_is_every_image_warped_with_its_difficult_objects(tmp_path):
    train = drawn(tmp_path)
    recipe = plan_for("ssd300", train, augment=False, batch=2).recipe(train, seed=0)
    (first,), (second,) = recipe.passes(step_context(0)), recipe.passes(step_context(1))
    assert sorted(first.names + second.names) == [sample.name for sample in train.samples]
    assert first.images.shape == (2, 300, 300, 3)
    assert first.targets.boxes[0].tolist() == [[15, 40, 60, 120], [180, 160, 270, 280]]


@pytest.fixture
def wholes(monkeypatch):
    """What augmentation is given. It then only warps."""
    given = []

    def warp(whole, side, _):
        given.append(whole)
        stretch = side / np.tile(whole.pixels.shape[1::-1], 2)
        return whole._replace(pixels=cv2.resize(whole.pixels, (side, side)), boxes=whole.boxes * stretch)

    monkeypatch.setattr(ssd, "augment", warp)
    return given


@pytest.mark.usefixtures("wholes")
def test_about_half_the_images_are_mirrored_with_their_boxes(tmp_path):
    train = drawn(tmp_path)
    ((images, targets, _),) = plan_for("ssd300", train).recipe(train, seed=0).passes(step_context(0))
    np.testing.assert_allclose([white_box(image) for image in images], targets.boxes[:, 0], atol=1)
    assert 8 < (targets.boxes[:, 0, 0] > 150).sum() < 24


@pytest.mark.parametrize(
    ("size", "cached"), [((500, 375), (500, 375)), ((1600, 1200), (1000, 750)), ((4000, 400), (3000, 300))]
)
def test_a_large_image_is_kept_smaller_but_never_thinner_than_the_input(tmp_path, wholes, size, cached):
    train = drawn(tmp_path, size, count=1)
    plan_for("ssd300", train, batch=1).recipe(train, seed=0).passes(step_context(0))
    assert wholes[0].pixels.shape[1::-1] == cached
