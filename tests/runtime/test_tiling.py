from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import partsight
from partsight.errors import PartsightError
from partsight.runtime.detector import Detector
from partsight.runtime.tiling import fixed_tiles, free_tiles, margin_for
from tests.runtime.fake_model import fake_card, picture, write_fake_model

lengths = st.one_of(st.integers(1, 300), st.integers(300, 9000))


def blobs(frame):
    """A perfect detector of white rectangles, which also reports every piece that a tile's edge leaves."""
    stats = cv2.connectedComponentsWithStats((frame[..., 0] > 200).astype(np.uint8), connectivity=4)[2][
        1:, :4
    ]
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:]]).astype(float), np.tile(
        [0.9, 0], (len(stats), 1)
    )


@given(
    lengths, lengths, st.integers(5, 300), st.sampled_from([200_000, 4_000_000, None]), st.integers(0, 999)
)
def test_every_object_is_owned_by_a_tile_that_sees_it_whole(width, height, longest, most, seed):
    margin = margin_for(longest)
    tiles = free_tiles(width, height, most, margin) if most else fixed_tiles(width, height, 600, margin)
    rng, size = np.random.default_rng(seed), np.array([width, height])
    sides = np.minimum(rng.uniform(1, longest, (60, 2)), size)
    corners = rng.uniform(0, size - sides)
    boxes = np.hstack([corners, corners + sides])
    owned = np.zeros(len(boxes), bool)
    for tile in tiles:
        own = boxes[tile.owns(boxes)]
        assert (own[:, :2] >= tile.corner).all()
        assert (own[:, 2:] <= tile.corner + tile.size).all()
        owned |= tile.owns(boxes)
        if most:
            assert tile.size.prod() <= max(most, 16 * margin**2)
            assert not (tile.corner % 32).any()
    assert owned.all()


@pytest.mark.parametrize("preprocessing", [{}, {"square": 300, "tile": 300}])
@given(seed=st.integers(0, 999))
def test_objects_on_seams_give_one_whole_box_and_close_neighbours_stay_apart(preprocessing, seed):
    rng, rgb, boxes = np.random.default_rng(seed), np.zeros((700, 900, 3), np.uint8), []
    across, down = (np.cumsum(rng.integers(8, 90, 40)) for _ in range(2))
    across, down = across[across < 900], down[down < 700]
    for left, right in zip(across, across[1:] - 1, strict=False):  # one pixel apart
        for top, bottom in zip(down, down[1:] - 1, strict=False):
            rgb[top:bottom, left:right] = 255
            boxes.append([left, top, right, bottom])
    detector = Detector(fake_card(**preprocessing).model_copy(update={"longest_object": 90}), blobs, 90_000)
    assert sorted(detector.detect(rgb).boxes.tolist()) == sorted(boxes)


def test_tens_of_thousands_of_objects_are_all_kept(tmp_path):
    detector = replace(partsight.load(write_fake_model(tmp_path / "m")), tile_pixels=1_000_000)
    assert len(detector.detect(np.full((2400, 3200, 3), (200, 0, 0), np.uint8))) == 30_000


def test_tile_gives_a_fixed_size_model_the_pixels_of_a_large_image(tmp_path):
    model, rgb = write_fake_model(tmp_path / "m", square=96), picture({(0, 0): (255, 0)}, 960, 960)
    assert not len(partsight.load(model).detect(rgb))
    assert partsight.load(model, tile=96).detect(rgb).boxes.tolist() == [[0, 0, 16, 16]]
    with pytest.raises(PartsightError, match="at least 64"):
        partsight.load(model, tile=0)
    with pytest.raises(PartsightError, match="tiles by itself"):
        partsight.load(write_fake_model(tmp_path / "default"), tile=96)
