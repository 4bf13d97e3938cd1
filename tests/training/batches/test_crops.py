from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.images.flips import ALL_FLIPS
from partsight.models.network import IGNORED
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches import cache, image_store, working_set
from partsight.training.batches.crops import CropSampler, cut
from partsight.training.batches.examples import Example, collate
from partsight.training.batches.image_store import ImageStore
from tests.training.plans.plans import step_context
from tests.training.shapes import draw_shapes


def white_box(box, width=200, height=150):
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    return Example(pixels, np.array([box], float), np.array([0]), "a.png")


def sampler(dataset, near_objects=0.75):
    frames = ImageStore(dataset, Preprocessing(scale=0.8))
    return CropSampler(
        frames, side=64, zoom=0.25, near_objects=near_objects, flips=ALL_FLIPS, harsh_light=0.5
    )


def draw(sampler, count, step=0):
    return collate(list(sampler.crops(count, step_context(step))))


@given(st.integers(-30, 60), st.integers(-30, 40), st.integers(110, 190), st.sampled_from(ALL_FLIPS))
def test_boxes_follow_their_pixels_through_any_crop_zoom_and_turn(left, top, window, flip):
    crop = cut(white_box((50, 45, 110, 70)), np.array([left, top]), window, 128).flipped(flip)
    rows, columns = np.nonzero(crop.pixels[..., 0] > 190)
    assert crop.boxes[0] == pytest.approx(
        [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=1.01
    )


@pytest.mark.parametrize(("left", "labels"), [(0, [0]), (60, [0]), (70, [IGNORED]), (100, [])])
def test_a_mere_part_of_an_object_is_neither_object_nor_background(left, labels):
    assert cut(white_box((50, 20, 100, 60)), np.array([left, 0]), 100, 100).labels.tolist() == labels


def test_an_object_longer_than_the_crop_is_still_learnt():
    assert cut(white_box((0, 20, 200, 24)), np.array([80, 0]), 40, 40).labels.tolist() == [0]


def test_a_crop_placed_on_an_object_holds_one(tmp_path):
    batch = draw(sampler(draw_shapes(tmp_path, 4), near_objects=1), 200)
    assert (batch.targets.labels >= 0).any(dim=1).all()


def test_every_third_step_takes_as_many_pixels_in_wide_crops(tmp_path):
    wide = CropSampler(ImageStore(draw_shapes(tmp_path, 4), Preprocessing()), side=32, wide_side=64)
    shapes = [tuple(draw(wide, 12, step).images.shape[:3]) for step in range(6)]
    assert shapes == [(12, 32, 32), (12, 32, 32), (3, 64, 64)] * 2


def test_images_without_objects_are_sampled(tmp_path):
    faulty, good = draw_shapes(tmp_path, 2), draw_shapes(tmp_path, 1, seed=1, objects=0)
    batch = draw(sampler(faulty.with_samples(faulty.samples + good.samples)), 100)
    assert good.samples[0].name in batch.names


def test_crowds_are_ignored_regions(tmp_path):
    drawn = draw_shapes(tmp_path, 4)
    crowded = replace(drawn.samples[0], crowd=np.ones(4, bool))
    (example,) = ImageStore(drawn.with_samples([crowded, *drawn.samples[1:]]), Preprocessing()).examples([0])
    assert example.labels.tolist() == [IGNORED] * 4


@pytest.mark.parametrize(
    ("disk", "writable", "kept"), [(10**9, True, 6), (130_000, True, 3), (10**9, False, 1)]
)
def test_where_a_frame_is_cached_changes_no_pixel(tmp_path, monkeypatch, disk, writable, kept):
    drawn = draw_shapes(tmp_path, 6)
    in_memory = draw(sampler(drawn), 60)
    monkeypatch.setattr(cache, "MEMORY_BYTES", 100_000)  # a frame has 62,000
    monkeypatch.setattr(cache, "DISK_BYTES", disk)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache" if writable else drawn.samples[0].path))
    spilling = sampler(drawn)
    for _ in range(2):
        assert draw(spilling, 60).images.equal(in_memory.images)
    assert sum(image in spilling.frames.cache for image in range(6)) == kept


def test_a_large_set_comes_in_at_a_bounded_pace_with_every_class_from_the_start(tmp_path, monkeypatch):
    common, rare = draw_shapes(tmp_path, 30, ("ring",)), draw_shapes(tmp_path, 1, ("ring", "block"), seed=1)
    pixels = 224 * 144
    monkeypatch.setattr(working_set, "FIRST_PIXELS", 2 * pixels)
    monkeypatch.setattr(working_set, "PIXELS_PER_CROP", pixels / 16)
    monkeypatch.setattr(working_set, "RECENT_FRAME_PIXELS", 5 * pixels * 0.64)
    monkeypatch.setattr(cache, "MEMORY_BYTES", 2 * 62_000)
    monkeypatch.setattr(cache, "DISK_BYTES", 8 * 62_000)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    decoded, read = [], image_store.read_rgb
    monkeypatch.setattr(image_store, "read_rgb", lambda *source: (decoded.append(source), read(*source))[1])
    large, names = sampler(rare.with_samples(common.samples + rare.samples)), set()
    for step in range(40):
        batch = draw(large, 16, step)
        names.update(batch.names)
        pool = large.working_set.after(16 * step)
        assert len(decoded) <= 2 + step
        assert len(pool.images) <= 2 + 5
        assert all(map(len, pool.objects_by_class))
    assert len(names) == 31
