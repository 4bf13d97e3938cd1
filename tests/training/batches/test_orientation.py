from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.data.dataset import Dataset
from partsight.data.splitting import split_for_training
from partsight.images import save_image
from partsight.images.flips import ALL_FLIPS, Flip
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches.image_store import ImageStore
from partsight.training.batches.orientation import find_orientation, largest_group
from partsight.training.batches.reversals import turn_in_place
from tests.training.plans.plans import plan_for, step_context
from tests.training.shapes import draw_shapes, sample

UPRIGHT, MIRROR, UPSIDE_DOWN = Flip(), Flip(horizontal=True), Flip(vertical=True)
BAND, TOP_BAND, DOT, NOTHING = np.s_[:, 3:9], np.s_[3:9], np.s_[5:10, 5:10], np.s_[:0]


def chips(folder, mark, turns=(UPRIGHT,), slip=0, grey=230):
    """Two dark squares with a mark in each image, turned one of these ways. Boxes slip by some pixels."""
    rng, chip, samples = np.random.default_rng(0), np.full((32, 32, 3), 30.0), []
    chip[mark] = grey
    for number in range(12):
        rgb, boxes = np.full((128, 160, 3), 120.0), []
        for left, top in rng.integers(-8, 8, (2, 2)) + np.array([(24, 48), (104, 48)]):
            rgb[top : top + 32, left : left + 32] = turns[rng.integers(len(turns))].image(chip)
            boxes.append(np.array([left, top, left + 32, top + 32]) + rng.integers(-slip, slip + 1, 4))
        noisy = cv2.GaussianBlur(rgb, (3, 3), 0) * rng.uniform(0.85, 1.1) + rng.normal(0, 4, rgb.shape)
        save_image(path := folder / f"{number}.bmp", noisy.clip(0, 255).astype(np.uint8))
        samples.append(sample(boxes, None, (160, 128), path))
    return Dataset(("chip",), tuple(samples), "drawn")


def flips_of(dataset, copies=()):
    return set(find_orientation(ImageStore(dataset, Preprocessing()), copies=copies).flips)


@pytest.mark.parametrize(("slip", "grey"), [(0, 230), (2, 230), (1, 90)])
@pytest.mark.parametrize(
    ("mark", "harmless"),
    [(BAND, UPSIDE_DOWN), (TOP_BAND, MIRROR), (DOT, Flip(transpose=True))],
)
def test_no_flip_changes_the_way_that_every_object_of_a_class_faces(tmp_path, mark, harmless, slip, grey):
    assert flips_of(chips(tmp_path, mark, slip=slip, grey=grey)) == {UPRIGHT, harmless}


def test_a_band_at_the_very_edge_is_not_taken_for_a_box_that_slipped(tmp_path):
    assert flips_of(chips(tmp_path, np.s_[:, :4], slip=2)) == {UPRIGHT, UPSIDE_DOWN}


@pytest.mark.parametrize(("mark", "turns"), [(NOTHING, [UPRIGHT]), (BAND, ALL_FLIPS), (DOT, ALL_FLIPS)])
def test_objects_that_are_symmetric_or_face_any_way_get_every_flip(tmp_path, mark, turns):
    drawn = chips(tmp_path, mark, turns)
    off_one_way = drawn.with_samples(replace(each, boxes=each.boxes + 2) for each in drawn.samples)
    assert flips_of(drawn) == flips_of(off_one_way) == set(ALL_FLIPS)


def test_a_loose_class_gets_every_flip_however_its_examples_lie(tmp_path):
    assert find_orientation(ImageStore(chips(tmp_path, BAND), Preprocessing()), loose=[0]).flips == ALL_FLIPS


def test_no_flip_turns_one_class_into_another(tmp_path):
    assert flips_of(draw_shapes(tmp_path, classes=("left", "right", "ring"))) == {UPRIGHT, UPSIDE_DOWN}


@pytest.mark.parametrize("seed", range(3))
def test_classes_that_only_look_alike_get_every_flip_though_each_photograph_has_a_copy(tmp_path, seed):
    rng, samples = np.random.default_rng(seed), []
    for number in range(48):
        label, rgb = number % 3, np.full((128, 160, 3), 120.0)
        side = 32 + 16 * label  # which is all that tells them apart
        rgb[20 : 20 + side, 20 : 20 + side] += cv2.resize(rng.normal(0, 30, (3, 3)), (side, side))[..., None]
        for copy in "ab":
            noisy = rgb + rng.normal(0, 80 * side / 64, rgb.shape)
            save_image(path := tmp_path / f"{number}_bmp.rf.{copy}.bmp", noisy.clip(0, 255).astype(np.uint8))
            samples.append(sample([(20, 20, 20 + side, 20 + side)], [label], (160, 128), path))
    dataset = Dataset(("short", "middling", "long"), tuple(samples), "drawn")
    copies = split_for_training(dataset).copies
    assert len(copies) == 48
    assert flips_of(dataset) < flips_of(dataset, copies) == set(ALL_FLIPS)


def test_a_direction_is_still_found_where_all_the_images_are_copies_of_one(tmp_path):
    dataset = chips(tmp_path, BAND)
    assert flips_of(dataset, {each.path for each in dataset.samples[1:]}) == {UPRIGHT, UPSIDE_DOWN}


@given(st.sets(st.sampled_from(ALL_FLIPS)))
def test_two_allowed_flips_never_make_a_forbidden_one(safe):
    group, picture = largest_group(sorted(safe | {UPRIGHT})), np.arange(9).reshape(3, 3)
    assert UPRIGHT in group
    assert set(group) <= safe | {UPRIGHT}
    for first, second in product(group, repeat=2):
        assert any(np.array_equal(second.image(first.image(picture)), flip.image(picture)) for flip in group)


def bands(model, dataset, **options):
    """For each label of some training steps, whether its band is on the left; and the plan's remarks."""
    recipe, on_the_left = plan_for(model, dataset, batch=4, **options).recipe(dataset, seed=0), []
    for batch in (batch for step in range(8) for batch in recipe.passes(step_context(step))):
        for index, image in enumerate(batch.images.float()):
            for left, top, right, bottom in batch.targets.of(index)[0].round().int().tolist():
                if right - left > 0.9 * (bottom - top):  # the crop's edge has not cut it
                    third, rows = (right - left) // 3, image[top:bottom]
                    on_the_left.append(
                        rows[:, left : left + third].mean() > rows[:, right - third : right].mean()
                    )
    return on_the_left, " ".join(recipe.remarks)


@pytest.mark.parametrize(("model", "options"), [("default", {}), ("faster-rcnn", {"size": 128})])
def test_training_never_labels_a_reversed_part(tmp_path, model, options):
    on_the_left, remarks = bands(model, chips(tmp_path, BAND), **options)
    assert len(on_the_left) > 20
    assert all(on_the_left)
    assert "'chip' face one way" in remarks


def test_a_reversed_part_is_shown_without_its_label(tmp_path):
    drawn = chips(tmp_path, BAND)
    crop, rng = next(ImageStore(drawn, Preprocessing()).examples([0])), np.random.default_rng(0)
    wrong = {0: set(ALL_FLIPS) - {UPRIGHT, UPSIDE_DOWN}}
    outcomes = set()
    for turned in (turn_in_place(crop, wrong, rng) for _ in range(60)):
        for left, top, right, bottom in crop.boxes.astype(int):
            right_way = turned.pixels[top:bottom, left + 4 : left + 8].mean() > 150
            outcomes.add((right_way, [left, top, right, bottom] in turned.boxes.tolist()))
    assert outcomes == {(True, True), (False, False)}


def test_a_turned_object_is_background_only_if_it_is_a_part_and_never_another_class(tmp_path):
    def taught(dataset):
        return any(
            "background" in remark for remark in plan_for("default", dataset).recipe(dataset, 0).remarks
        )

    parts = chips(tmp_path, BAND)
    good = replace(parts.samples[0].with_objects(np.zeros(2, bool)), labelled=False, truth="good")
    assert taught(parts)
    assert not taught(parts.with_samples([*parts.samples, good]))
    assert not taught(draw_shapes(tmp_path, classes=("left", "right"), objects=6))
