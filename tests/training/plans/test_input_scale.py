"""The default model's plan follows from the labels' sizes."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from partsight.data.dataset import Dataset
from partsight.models import build_model
from partsight.training.options import Options
from partsight.training.plans.default import DefaultPlan
from partsight.training.plans.input_scale import choose_scale
from partsight.training.plans.plan import PlanInputs
from partsight.training.roles import infer_roles
from tests.training.plans.plans import plan_for
from tests.training.shapes import sample


def squares(sizes, labels=None, size=(1920, 1080)):
    return sample([(0, 0, side, side) for side in sizes], labels, size)


def dataset(*samples):
    return Dataset(("a", "b"), samples, "drawn")


def plan(*samples):
    return DefaultPlan.make(PlanInputs("default", dataset(*samples), Options(out=Path("model"))))


@pytest.mark.parametrize("side", [14, 30, 60, 120, 200])
def test_the_typical_object_becomes_25_to_50_px(side):
    assert 24.5 <= side * choose_scale(dataset(squares([side] * 10))).scale <= 51


def test_a_rare_small_class_is_not_scaled_away():
    assert choose_scale(dataset(squares([200] * 50 + [16], [0] * 50 + [1]))).scale == 0.75


def test_a_scratch_keeps_some_width():
    assert choose_scale(dataset(sample([(0, 0, 900, 5)], size=(1920, 1080)))).scale == 0.8


def test_frame_filling_defects_keep_their_texture_and_are_often_learnt_from_whole_frames():
    chosen = plan(squares([180] * 5, size=(200, 200)))
    assert (chosen.preprocessing.scale, chosen.squares, chosen.mosaics) == (0.7, (9, 140), 0.5)


def test_a_small_frame_is_not_blurred_to_save_a_few_pixels():
    assert choose_scale(dataset(squares([30] * 5, size=(224, 144)))).scale == 1


def test_a_class_that_stays_large_gets_a_coarse_level():
    assert plan(squares([26] * 20 + [240], [0] * 20 + [1])).architecture["strides"] == [8, 16, 32]


def test_few_defects_beside_good_pieces_keep_more_surroundings_and_vary_in_size():
    few, many = (plan(squares([100] * count), squares([])) for count in (20, 2000))
    assert (few.margin, few.zoom, many.margin, many.zoom) == (64, 0.25, 24, 0.03)


def test_many_small_objects_of_one_size_keep_their_surroundings():
    assert [plan(squares(sizes)).margin for sizes in ([30] * 1000, [15, 60] * 500)] == [64, 24]


def test_an_empty_frame_does_not_cost_two_classes_their_sizes():
    assert plan(squares([30] * 9 + [38] * 9, [0] * 9 + [1] * 9), squares([])).zoom == 0.03


def test_hard_negatives_never_take_a_whole_step():
    assert (
        plan_for(
            "default", dataset(squares([200] * 20 + [12], [0] * 20 + [1]), squares([])), batch=1
        ).hard_negatives
        == 0
    )


@pytest.mark.parametrize(
    ("designs", "counts", "is_part"),
    [
        ("aaabbb", "444222", True),
        ("aaabbb", "123321", False),
        ("abcdef", "444444", True),
        ("abcdef", "112132", False),
    ],
)
def test_with_references_a_class_on_every_image_is_a_part_only_if_its_count_repeats(designs, counts, is_part):
    samples = [
        replace(squares([30] * int(count)), path=Path(f"{row}.png")) for row, count in enumerate(counts)
    ]
    fits = {each.path: SimpleNamespace(reference=name) for each, name in zip(samples, designs, strict=True)}
    assert infer_roles(dataset(*samples), (), fits)["a"] == ("part" if is_part else "defect")


def test_the_fast_model_reads_half_the_pixels():
    default, fast = (plan_for(name, dataset(squares([25] * 5))) for name in ("default", "fast"))
    assert (default.preprocessing.scale, fast.preprocessing.scale) == (1, 0.7)


def test_one_scene_at_several_resolutions_gets_a_short_side_but_cut_outs_keep_a_scale():
    resolutions = [squares([40 * k] * 5, size=(640 * k, 480 * k)) for k in (1, 2, 4)]
    cut_outs = [squares([40] * 5, size=(640 * k, 480 * k)) for k in (1, 2, 4)]
    assert choose_scale(dataset(*resolutions)).short_side is not None
    assert choose_scale(dataset(*cut_outs)).short_side is None


def test_zoom_spares_classes_that_differ_by_size_and_serves_those_that_vary():
    assert plan(squares([30, 31, 32, 60, 62, 64], [0, 0, 0, 1, 1, 1])).zoom == 0.03
    assert plan(squares(np.geomspace(15, 120, 20))).zoom > 0.25


def test_a_rare_large_class_fits_in_a_crop():
    assert plan(squares([26] * 20 + [240], [0] * 20 + [1])).crop >= 240


def test_a_large_frame_is_not_enlarged():
    assert choose_scale(dataset(squares([12] * 5, size=(4096, 3072)))).scale == 1


@pytest.mark.parametrize("name", ["default", "fast"])
def test_a_model_built_by_name_is_the_network_that_training_ships(name):
    plan = plan_for(name, dataset(sample([(0, 0, 30, 30)])))
    shipped = build_model(name, 1, pretrained=False, **plan.architecture)
    assert build_model(name, 1, pretrained=False).architecture == shipped.architecture
