import pytest
import torch

from partsight.errors import ModelError, TrainingError
from partsight.models import MODELS
from partsight.training.plans import PLANS
from tests.training.plans.plans import drawn, plan_for, step_context, white_box

PAPERS = ("ssd300", "fpef-ssd300", "faster-rcnn", "ace-faster-rcnn")


@pytest.mark.parametrize(("model", "side"), [("ssd300", 300), ("faster-rcnn", 600)])
def test_with_tile_a_step_reads_squares_in_which_a_small_object_keeps_its_place(tmp_path, model, side):
    train = drawn(tmp_path, (1500, 900), [(700, 400, 730, 420)], count=2)
    plan = plan_for(model, train, backbone="resnet18", batch=6, augment=False, tile=150)
    batches = plan.recipe(train, 0).passes(step_context(3))
    tiles = [
        (image, boxes)
        for batch in batches
        for image, boxes in zip(batch.images, batch.targets.boxes, strict=True)
    ]
    assert {image.shape for image, _ in tiles} == {(side, side, 3)}
    on_the_object = [(image, boxes[0].tolist()) for image, boxes in tiles if boxes.any()]
    assert on_the_object
    for image, box in on_the_object:
        assert white_box(image) == pytest.approx(box, abs=1.01)
        assert box[2] - box[0] == pytest.approx(30 * side / 150)


def test_every_model_has_a_plan():
    assert PLANS.keys() == MODELS.keys()


@pytest.mark.parametrize(
    ("model", "batch", "steps", "drops"),
    [
        ("ssd300", 32, 120_000, [80_000, 100_000]),
        ("fpef-ssd300", 16, 120_000, [80_000, 100_000]),
        ("faster-rcnn", 2, 70_000, [50_000]),
        ("ace-faster-rcnn", 1, 80_000, [50_000]),
    ],
)
@pytest.mark.parametrize("shrinking", [1, 1000])
def test_batches_and_schedules_are_the_papers_and_shrink_in_proportion(
    tmp_path, model, batch, steps, drops, shrinking
):
    train = drawn(tmp_path)
    plan = plan_for(model, train, augment=False)
    recipe, length = plan.recipe(train, seed=0), steps // shrinking
    assert (plan.batch, plan.paper_steps) == (batch, steps)
    assert isinstance(recipe.optimiser(torch.nn.Linear(1, 1)), torch.optim.SGD)
    assert recipe.rate(step_context(0, length)) == 1
    for index, drop in enumerate(drops):
        around = [recipe.rate(step_context(drop // shrinking + shift, length)) for shift in (-1, 0)]
        assert around == pytest.approx([0.1**index, 0.1 ** (index + 1)])
    assert recipe.rate(step_context(length - 1, length)) == pytest.approx(0.1 ** len(drops))


@pytest.mark.parametrize("model", PAPERS)
def test_a_light_variant_warms_adamw_up_and_repeats_a_step_from_its_stored_plan(tmp_path, model):
    train = drawn(tmp_path)
    plan = plan_for(model, train, backbone="resnet18", batch=3)
    recipe, resumed = (
        plan.recipe(train, 5),
        type(plan).model_validate_json(plan.model_dump_json()).recipe(train, 5),
    )
    assert isinstance(recipe.optimiser(torch.nn.Linear(1, 1)), torch.optim.AdamW)
    assert recipe.rate(step_context(0)) < recipe.rate(step_context(40)) == 1
    first, again = (
        torch.cat([batch.images for batch in each.passes(step_context(7))]) for each in (recipe, resumed)
    )
    assert len(first) == 3
    assert first.equal(again)
    assert "resnet18" in " ".join(plan.in_words(train))


@pytest.mark.parametrize("model", PAPERS)
def test_ace_is_a_switch_that_the_workpiece_model_has_on(tmp_path, model):
    train = drawn(tmp_path)
    assert plan_for(model, train).preprocessing.ace_slope == (5 if model == "ace-faster-rcnn" else None)
    assert plan_for(model, train, ace=True).preprocessing.ace_slope == 5


@pytest.mark.parametrize("model", PAPERS)
def test_another_backbone_is_refused_by_the_plan_so_before_any_download(tmp_path, model):
    with pytest.raises(ModelError, match="vgg16 or resnet18, not resnet50"):
        plan_for(model, drawn(tmp_path), backbone="resnet50")


@pytest.mark.parametrize(
    ("model", "options", "named"),
    [
        ("ssd300", {"upsample": "learned"}, "--upsample"),
        ("ssd300", {"size": 512}, "--size"),
        ("fpef-ssd300", {"anchor_scales": "auto"}, "--anchor-scales"),
        ("fpef-ssd300", {"alternating": True}, "--alternating"),
        ("faster-rcnn", {"upsample": "nearest"}, "--upsample"),
        ("faster-rcnn", {"alternating": True, "batch": 4}, "--alternating.*--batch"),
        ("faster-rcnn", {"size": 15}, r"0\.bmp.*20x15.*--size"),
        ("ssd300", {"constant_rate": True}, "--constant-rate"),
        ("default", {"alternating": True}, "--alternating"),
    ],
)
def test_options_that_a_model_cannot_follow_are_refused(tmp_path, model, options, named):
    with pytest.raises(TrainingError, match=named):
        plan_for(model, drawn(tmp_path), **options)
