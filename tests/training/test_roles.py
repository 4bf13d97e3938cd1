"""What --good and --bad pieces teach."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import partsight
from partsight.data.dataset import Dataset
from partsight.errors import TrainingError
from partsight.models import build_model
from partsight.models.anchor_free.assignment import assign, background
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.inputs import gather
from partsight.training.options import Options
from partsight.training.part_probe import parts_in_good_pieces
from partsight.training.roles import infer_roles
from tests.training.plans.plans import plan_for, step_context
from tests.training.shapes import draw_shapes, sample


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
    assert (
        parts_in_good_pieces(with_good_pieces(tmp_path, classes), Preprocessing(), network.backbone)
        == classes
    )


def test_what_marks_only_faulty_pieces_stays_a_defect_although_good_ones_have_its_like(network, tmp_path):
    train = with_good_pieces(tmp_path, ("ring",))
    faulty = [replace(each.with_objects(np.arange(4) < 1), truth="faulty") for each in train.samples[:10]]
    assert not parts_in_good_pieces(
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
    assert "Parts, which good pieces hold: 'ring'" in said
    assert "unless a rule allows them: 'block'" in said
    assert partsight.load(tmp_path / "m").card.roles == ("part", "defect")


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


@pytest.mark.parametrize(
    ("counts", "good", "role"),
    [
        ("4444444432", None, "part"),  # some lack a part
        ("4444444000", None, "defect"),
        ("4444444400", None, "part"),  # with two empty fixtures
        ("1325421362", None, "unknown"),  # a kit, or a board with many defects
        ("1111111111", None, "unknown"),  # one part, or one defect to a picture
        ("4040404044", None, "defect"),
        ("4444444444", 0, "defect"),  # a good piece has none
        ("1000000000", 1, "part"),
    ],
)
def test_a_role_is_only_a_part_on_evidence(counts, good, role):
    samples = [sample([(x, 0, x + 9, 9) for x in range(0, 20 * int(count), 20)]) for count in counts]
    samples += [] if good is None else [replace(sample([(0, 0, 9, 9)] * good), truth="good")]
    assert infer_roles(Dataset(("a",), tuple(samples), "drawn"), (), {}) == {"a": role}


def test_a_fixed_number_of_objects_in_no_fixed_places_shows_no_part():
    corners = np.random.default_rng(0).uniform(0, 400, (10, 2, 2))
    samples = tuple(sample(np.hstack([each, each + 9])) for each in corners)
    assert infer_roles(Dataset(("a",), samples, "drawn"), (), {}) == {"a": "unknown"}


def test_stated_roles_are_stored_and_outlast_further_training(shapes, tiny, tmp_path):
    first = partsight.train(shapes, tmp_path / "a", steps=1, part="ring", defect=["block"], **tiny)
    again = partsight.train(shapes, tmp_path / "b", steps=1, start_from=tmp_path / "a")
    assert first.card.roles == again.card.roles == ("part", "defect")
    for options in {"part": "rings"}, {"part": "ring", "defect": "ring"}:
        with pytest.raises(TrainingError, match="--part"):
            partsight.train(shapes, tmp_path / "c", steps=1, **tiny, **options)
