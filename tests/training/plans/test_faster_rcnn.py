import pytest

from partsight.models import build_model
from partsight.runtime.card import Caps
from partsight.training.plans.faster_rcnn import AlternatingObjective, stage_at
from tests.training.plans.plans import drawn, plan_for, step_context, white_box


def test_resizing_and_inference_are_the_papers(tmp_path):
    plan = plan_for("faster-rcnn", drawn(tmp_path))
    assert plan.preprocessing.frame_size(500, 375) == (800, 600)
    assert plan.preprocessing.frame_size(200, 500) == (400, 1000)
    assert (plan.SUPPRESSION.iou, plan.CAPS) == (0.3, Caps(min_score=0.05, per_image=100))


@pytest.mark.parametrize(
    ("model", "options", "scales"),
    [
        ("faster-rcnn", {}, [128, 256, 512]),
        ("ace-faster-rcnn", {}, [64, 128, 256, 512]),
        ("ace-faster-rcnn", {"anchor_scales": (20, 40)}, [20, 40]),
        ("faster-rcnn", {"anchor_scales": "auto", "size": 300}, [69, 120]),  # of 60x80 and 120x120
    ],
)
def test_anchor_scales(tmp_path, model, options, scales):
    assert plan_for(model, drawn(tmp_path), **options).architecture["anchor_scales"] == scales


def test_the_light_trunk_learns_only_past_stride_4_unless_its_card_is_older(tmp_path):
    def learning(architecture):
        trunk = build_model("faster-rcnn", 1, pretrained=False, **architecture).backbone.stages
        return {name.split(".")[0] for name, weights in trunk.named_parameters() if weights.requires_grad}

    architecture = dict(plan_for("faster-rcnn", drawn(tmp_path), backbone="resnet18").architecture)
    assert learning(architecture) == {"layer2", "layer3"}
    del architecture["frozen_stride"]
    assert learning(architecture) == {"conv1", "layer1", "layer2", "layer3"}


def test_the_plan_says_how_well_the_anchors_cover_the_objects(tmp_path):
    train = drawn(tmp_path, (800, 600), [(0, 0, 30, 40), (0, 0, 60, 80)], count=1)
    words = " ".join(plan_for("ace-faster-rcnn", train).in_words(train))
    for fact in "12 anchors of scales 64, 128, 256, 512", "0.53 IoU", "50% of the objects":
        assert fact in words


@pytest.mark.parametrize(("size", "side", "least"), [(None, 6, 64), (300, 60, 32), (300, 6, 6)])
def test_the_least_proposal_side_is_16_original_pixels_unless_size_fits_it(tmp_path, size, side, least):
    train = drawn(tmp_path, boxes=[(0, 0, side, 100)])
    assert plan_for("faster-rcnn", train, size=size).architecture["least_side"] == least


@pytest.mark.parametrize(("augment", "lefts"), [(True, {10, 160}), (False, {10})])
def test_a_pass_is_one_image_perhaps_mirrored_without_its_difficult_objects(tmp_path, augment, lefts):
    train = drawn(tmp_path)
    recipe = plan_for("faster-rcnn", train, size=150, augment=augment).recipe(train, seed=0)
    batches = [batch for step in range(8) for batch in recipe.passes(step_context(step))]
    assert len(batches) == 16
    for images, targets, _ in batches:
        assert images.shape == (1, 150, 200, 3)
        assert targets.boxes.tolist() == [[white_box(images[0])]]
    assert {white_box(batch.images[0])[0] for batch in batches} == lefts


@pytest.mark.parametrize("alternating", [False, True])
def test_the_workpiece_paper_s_rate_never_drops(tmp_path, alternating):
    train = drawn(tmp_path)
    plan = plan_for("ace-faster-rcnn", train, alternating=alternating, constant_rate=True, size=60)
    recipe = plan.recipe(train, seed=0)
    assert {recipe.rate(step_context(step, 100)) for step in range(100)} == {1}


@pytest.mark.parametrize("length", [240_000, 240, 48])
def test_the_four_stages_keep_their_shares_images_and_drops(tmp_path, length):
    train = drawn(tmp_path)
    plan = plan_for("faster-rcnn", train, alternating=True, size=60)
    recipe = plan.recipe(train, seed=0)
    assert (plan.paper_steps, recipe.objective) == (240_000, AlternatingObjective)
    stages = [(0, 60, 80, 1), (80, 110, 120, 2), (120, 180, 200, 1), (200, 230, 240, 2)]  # thousands of steps
    for stage, (*marks, images) in enumerate(stages, start=1):
        start, drop, end = (mark * length // 240 for mark in marks)
        for step, rate in (start, 1), (drop - 1, 1), (drop, 0.1), (end - 1, 0.1):
            now = step_context(step, length)
            assert (stage_at(now.progress)[0], len(recipe.passes(now))) == (stage, images)
            assert recipe.rate(now) == pytest.approx(rate)
