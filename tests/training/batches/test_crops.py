from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from partsight.data.dataset import Dataset
from partsight.images.flips import ALL_FLIPS
from partsight.models.network import IGNORED, UNLABELLED
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches import cache, image_store, working_set
from partsight.training.batches.crops import CropSampler, cut
from partsight.training.batches.examples import Example, collate
from partsight.training.batches.image_store import ImageStore
from tests.training.plans.plans import step_context
from tests.training.shapes import draw_shapes, sample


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
    crop = cut(
        white_box((50, 45, 110, 70)), np.array([left, top]), np.array([window, 150]), (128, 100)
    ).flipped(flip)
    rows, columns = np.nonzero(crop.pixels[..., 0] > 190)
    assert crop.boxes[0] == pytest.approx(
        [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=1.01
    )


@pytest.mark.parametrize(("left", "labels"), [(0, [0]), (60, [0]), (70, [IGNORED]), (100, [])])
def test_a_mere_part_of_an_object_is_neither_object_nor_background(left, labels):
    assert (
        cut(white_box((50, 20, 100, 60)), np.array([left, 0]), np.full(2, 100), (100, 100)).labels.tolist()
        == labels
    )


@pytest.mark.parametrize(("longest", "label"), [(40, 0), (256, IGNORED)])
def test_an_object_longer_than_a_square_is_learnt_from_all_of_one_and_not_from_a_tile(longest, label):
    crop = cut(white_box((0, 20, 200, 24)), np.array([80, 0]), np.full(2, 40), (40, 40), longest)
    assert crop.labels.tolist() == [label]


def test_a_crop_placed_on_an_object_holds_one(tmp_path):
    batch = draw(sampler(draw_shapes(tmp_path, 4), near_objects=1), 200)
    assert (batch.targets.labels >= 0).any(dim=1).all()


def white_boxes(folder, size, boxes):
    samples = []
    for number, box in enumerate(boxes):
        Image.fromarray(white_box(box, *size).pixels).save(path := folder / f"{number}.png")
        samples.append(replace(sample([box], size=size), path=path))
    return ImageStore(Dataset(("white",), tuple(samples), "drawn"), Preprocessing())


@pytest.mark.parametrize("zoom", [0, 0.6])
def test_a_mosaic_holds_many_objects_and_its_boxes_are_on_them_and_on_nothing_else(tmp_path, zoom):
    frames = white_boxes(
        tmp_path, (600, 500), [(300, 200, 330, 212), (20, 400, 36, 440), (250, 250, 310, 300)]
    )
    for square in CropSampler(frames, 256, mosaics=1, zoom=zoom, flips=ALL_FLIPS).crops(8, step_context(0)):
        white = square.pixels[..., 0] > 200
        assert (square.labels == 0).sum() >= 4
        for left, top, right, bottom in square.boxes.round().astype(int):
            assert white[top + 1 : bottom - 1, left + 1 : right - 1].all()
            white[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1] = False
        assert not white.any()


def test_in_a_mosaic_a_good_pieces_tile_alone_may_hold_an_unlabelled_part(tmp_path):
    (faulty, good), held = (
        white_boxes(tmp_path, (300, 300), [(9, 9, 169, 19), (0, 0, 300, 300)]).samples,
        ["white"],
    )
    pieces = Dataset(("white",), (faulty, replace(good.with_objects([False]), labelled=False)), "drawn")
    squares = list(
        CropSampler(ImageStore(pieces, Preprocessing(), held), 256, mosaics=1, margin=10).crops(
            20, step_context(0)
        )
    )
    assert any(UNLABELLED in square.labels for square in squares)
    for square in squares:
        white = square.pixels[..., 0] > 0
        for left, top, right, bottom in square.boxes.round().astype(int):
            white[top:bottom, left:right] = False
        assert not white.any()


def test_a_frame_of_the_squares_size_is_never_shrunk_away_from_its_edges(tmp_path):
    frames = white_boxes(tmp_path, (96, 96), [(0, 0, 96, 96)])
    batch = draw(CropSampler(frames, 96, zoom=0.2), 30)
    assert batch.images.min() == 255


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
    monkeypatch.setattr(working_set, "PACE", pixels / 16 / 64**2)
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
        pool = large.working_set.after(16 * 64**2 * step)
        assert len(decoded) <= 2 + step
        assert len(pool.images) <= 2 + 5
        assert all(map(len, pool.objects_by_class))
    assert len(names) == 31
