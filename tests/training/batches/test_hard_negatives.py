import numpy as np
import torch
from torch import nn

from partsight.images.flips import ALL_FLIPS
from partsight.models.anchor_free.head import Prediction
from partsight.models.layers.grid import cell_centres
from partsight.models.network import IGNORED
from partsight.training.batches.examples import Example, collate
from partsight.training.batches.hard_negatives import HardNegativeMining


class SeesRed(nn.Module):
    """Is sure of an object in every red cell, and never learns."""

    input_channels = 3

    def prediction_and_loss(self, images, targets):
        self.shown = images
        logits = (images[:, 4::8, 4::8, :1].flatten(1, 2).float() - 128) / 32
        centres = cell_centres(images.shape[1] // 8, images.shape[2] // 8, 8)
        boxes = torch.cat([centres - 4, centres + 4], dim=1).expand(len(images), -1, -1)
        return Prediction(logits, boxes, torch.cat([centres, torch.full((len(centres), 1), 8)], dim=1)), {}


def crop(*, speck):
    """A labelled object and, perhaps, a speck without a label. Both are red, and only the speck green."""
    pixels = np.zeros((32, 32, 3), np.uint8)
    pixels[8:16, 0:8, ::2] = 255
    pixels[24:, 16:24, :2] = 255 * speck
    return Example(pixels, np.array([[0.0, 8, 8, 16]]), np.array([0]), "")


def test_only_false_alarms_come_back_turned_with_their_labels_and_not_for_ever():
    torch.manual_seed(0)
    mining = HardNegativeMining(SeesRed(), side=32, count=2, flips=ALL_FLIPS)
    plain, specked = (collate([crop(speck=speck)] * 12) for speck in (False, True))
    mining(specked.images, specked.targets, 0.01)
    mining(plain.images, plain.targets, 0.5)
    assert not mining.hardness.any()

    mining(specked.images, specked.targets, 0.5)
    squares = [crop(speck=False)] * 3
    assert list(mining._lay_over(squares)) == [(0, 0, 0), (1, 0, 0)]
    for square in squares[:2]:
        ((left, top, right, bottom),) = square.boxes[square.labels == 0].astype(int)
        assert square.pixels[top:bottom, left:right, 2].all()
        assert square.pixels[..., 1].any()

    repeats = []
    for _ in range(200):
        mining(plain.images, plain.targets, 0.5)
        repeats += [image[..., 1] for image in mining.network.shown if image[..., 1].any()]
    assert 12 < len(repeats) <= 12 * 19
    assert len(torch.stack(repeats).unique(dim=0)) > 2


def test_each_block_of_a_large_square_gives_its_alarm_and_gets_one_laid_over_it():
    mining = HardNegativeMining(SeesRed(), side=32, count=2, flips=ALL_FLIPS)
    specked = crop(speck=True)
    boxes = specked.boxes + 32 * np.array([[0, 0, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [1, 1, 1, 1]])
    wide = collate([Example(np.tile(specked.pixels, (2, 2, 1)), boxes, np.zeros(4, int), "")] * 2)
    mining(wide.images, wide.targets, 0.5)
    assert mining.hardness.count_nonzero() == 8

    under = np.array([[4.0, 4, 20, 20], [4, 24, 20, 40], [4, 44, 20, 60]])
    squares = [Example(np.zeros((64, 64, 3), np.uint8), under, np.array([1, 2, 3]), "")]
    mining._lay_over(squares)
    (square,) = squares
    assert [
        half.any() for half in (square.pixels[:32, :32], square.pixels[:32, 32:], square.pixels[32:])
    ] == [
        True,
        True,
        False,
    ]
    assert (square.boxes[:2].tolist(), square.labels[:2].tolist()) == (under[1:].tolist(), [IGNORED, 3])
