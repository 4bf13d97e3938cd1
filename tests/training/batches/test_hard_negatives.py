import numpy as np
import torch
from torch import nn

from partsight.images.flips import ALL_FLIPS
from partsight.models.anchor_free.head import Prediction
from partsight.models.layers.grid import cell_centres
from partsight.training.batches.examples import Example, collate
from partsight.training.batches.hard_negatives import HardNegativeMining


class SeesRed(nn.Module):
    """Is sure of an object in every red cell, and never learns."""

    input_channels = 3

    def forward(self, images):
        self.shown = images
        logits = (images[:, 4::8, 4::8, :1].flatten(1, 2).float() - 128) / 32
        centres = cell_centres(images.shape[1] // 8, images.shape[2] // 8, 8)
        boxes = torch.cat([centres - 4, centres + 4], dim=1).expand(len(images), -1, -1)
        return Prediction(logits, boxes, torch.cat([centres, torch.full((len(centres), 1), 8)], dim=1))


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
    images, targets = mining._with_kept(
        plain.images[:0], type(plain.targets)(*(t[:0] for t in plain.targets)), list(range(12))
    )
    assert len(targets.boxes.unique(dim=0)) > 2
    for image, (left, top, right, bottom) in zip(images, targets.boxes[:, 0].int(), strict=True):
        assert image[top:bottom, left:right, 2].all()

    repeats = []
    for _ in range(200):
        mining(plain.images, plain.targets, 0.5)
        repeats += list(mining.network.shown[12:])
    assert 12 < len(repeats) <= 12 * 19
    assert all(image[..., 1].any() for image in repeats)


def test_a_false_alarm_in_a_wide_crop_comes_back_at_the_usual_size():
    mining = HardNegativeMining(SeesRed(), side=32, count=2, flips=ALL_FLIPS)
    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[32:] = np.hstack([crop(speck=False).pixels * 0, crop(speck=True).pixels])
    wide = collate([Example(pixels, np.array([[32.0, 40, 40, 48]]), np.array([0]), "")] * 8)
    for _ in range(2):
        mining(wide.images, wide.targets, 0.5)
        assert len(mining.network.shown) == 8
    plain = collate([crop(speck=False)])
    mining(plain.images, plain.targets, 0.5)
    assert [int(image[..., 1].count_nonzero()) for image in mining.network.shown] == [0, 64, 64]
    assert mining.boxes[mining.hardness.argmax(), 0].tolist() == [0, 8, 8, 16]
