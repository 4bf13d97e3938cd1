"""What --good and --bad pieces teach."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import partsight
from partsight.models import build_model
from partsight.models.anchor_free.assignment import assign, background
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.held_classes import held_classes
from partsight.training.inputs import gather
from partsight.training.options import Options
from tests.training.plans.plans import plan_for, step_context
from tests.training.shapes import draw_shapes


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return build_model("default", 2, pretrained=False)


def with_good_pieces(folder, classes):
    """Rings and blocks with their labels, and good pieces that hold these classes without any."""
    labelled = draw_shapes(folder, 10)
    pieces = draw_shapes(folder, 6, classes or ("ring",), seed=1, objects=4 if classes else 0)
    good = (
        replace(each.with_objects(each.labels < 0), truth="good", labelled=False) for each in pieces.samples
    )
    return labelled.with_samples([*labelled.samples, *good])


@pytest.mark.parametrize("classes", [(), ("ring",), ("block",), ("ring", "block")])
def test_the_classes_that_good_pieces_hold_are_told_from_defects(network, tmp_path, classes):
    assert held_classes(with_good_pieces(tmp_path, classes), Preprocessing(), network.backbone) == classes


def test_what_marks_only_faulty_pieces_stays_a_defect_although_good_ones_have_its_like(network, tmp_path):
    train = with_good_pieces(tmp_path, ("ring",))
    faulty = [replace(each.with_objects(np.arange(4) < 1), truth="faulty") for each in train.samples[:10]]
    assert not held_classes(
        train.with_samples([*faulty, *train.samples[10:]]), Preprocessing(), network.backbone
    )


def test_good_pieces_are_background_for_the_defects_alone(network, tmp_path):
    train = with_good_pieces(tmp_path, ("ring",))
    plan = plan_for("default", train, batch=12).model_copy(
        update={"held_by_good": ["ring"], "near_objects": 0, "mosaics": 0, "square": 128}
    )
    (batch,) = plan.recipe(plan.teaching(train), seed=0).passes(step_context(0))
    good = torch.tensor([name in {each.name for each in train.samples if each.truth} for name in batch.names])
    assert 0 < good.sum() < len(good)
    prediction, _ = network(batch.images)
    counted = assign(prediction, batch.targets).counted
    for mask in counted, background(prediction, batch.targets):
        assert mask[good][..., 1].all()
        assert mask[good][..., 0].float().mean() < 0.15  # the padding around a frame
    assert counted[~good].float().mean() > 0.8


@pytest.mark.parametrize(("model", "held"), [("default", ["ring", "block"]), ("ssd300", ["ring"])])
def test_good_pieces_that_can_be_background_for_nothing_are_not_trained_on(tmp_path, model, held):
    train = with_good_pieces(tmp_path, held)
    assert (
        plan_for(model, train).model_copy(update={"held_by_good": held}).teaching(train).samples
        == train.samples[:10]
    )


def test_every_repeated_folder_counts_and_the_plan_says_what_good_pieces_hold(
    cli, shapes, tiny_flags, tmp_path
):
    flags = []
    for seed, name in enumerate(("good", "good", "bad", "bad"), start=1):
        draw_shapes(tmp_path / str(seed), 4, ("ring",), seed=seed)
        flags += [f"--{name}", tmp_path / str(seed)]
    ran = cli("train", shapes, "--out", tmp_path / "m", "--steps", 1, *flags, *tiny_flags)
    said = " ".join(ran.err.split())
    assert "Read 32 images" in said
    assert "evidently hold 'ring'" in said
    assert "background for 'block'" in said
    assert partsight.load(tmp_path / "m").card.training["held_by_good"] == ["ring"]


@pytest.mark.parametrize("labelled", [False, True])
def test_a_faulty_piece_without_boxes_is_never_trained_on(shapes, tmp_path, labelled):
    draw_shapes(tmp_path / "good", 12, seed=1, objects=0)
    draw_shapes(tmp_path / "bad", 8, seed=2)
    split = gather(
        Options(data=shapes if labelled else (), good=tmp_path / "good", bad=tmp_path / "bad", out="m")
    )
    assert bool(split.train.classes) == labelled
    assert "faulty" not in {each.truth for each in split.train.samples}
    assert np.sum([each.truth == "faulty" for each in split.val.samples]) == 8
