from itertools import product

import numpy as np
from hypothesis import given, strategies

from partsight.runtime.preprocessing import MEAN_COLOUR, region
from partsight.training.batches.examples import Example, collate, in_epochs

PIXELS = np.arange(5 * 7 * 3, dtype=np.uint8).reshape(5, 7, 3)
PLACES, COUNTS = strategies.integers(-9, 9), strategies.integers(1, 12)


def example(count):
    return Example(PIXELS, np.arange(4.0 * count).reshape(-1, 4), np.arange(count), f"{count}.png")


def test_each_image_of_a_batch_gets_its_own_objects_back():
    examples = [example(2), example(0), example(3)]
    images, targets, names = collate(examples)
    assert (images.shape, names) == ((3, 5, 7, 3), ["2.png", "0.png", "3.png"])
    for row, each in enumerate(examples):
        assert [part.tolist() for part in targets.of(row)] == [each.boxes.tolist(), each.labels.tolist()]


def test_a_batch_may_have_no_objects():
    assert collate([example(0)] * 2).targets.boxes.shape == (2, 0, 4)


@given(PLACES, PLACES, COUNTS, COUNTS)
def test_a_region_is_the_image_where_there_is_one_and_the_mean_colour_elsewhere(left, top, width, height):
    wanted = np.full((height, width, 3), MEAN_COLOUR, np.uint8)
    for y, x in product(range(height), range(width)):
        if 0 <= top + y < 5 and 0 <= left + x < 7:
            wanted[y, x] = PIXELS[top + y, left + x]
    np.testing.assert_array_equal(region(PIXELS, (left, top), (width, height)), wanted)


@given(COUNTS, COUNTS)
def test_every_epoch_has_every_image_once_whatever_the_batch(images, batch):
    order = [image for step in range(images) for image in in_epochs(images, 3, step * batch, batch)]
    assert order == in_epochs(images, 3, 0, images * batch)
    assert (np.sort(np.reshape(order, (batch, images))) == np.arange(images)).all()


def test_the_order_changes_with_epoch_and_seed():
    assert len({tuple(in_epochs(20, seed, start, 20)) for seed in (0, 1) for start in (0, 20)}) == 4
