import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from partsight.models import build_model
from partsight.models.anchor_free.refiner import Pooling, Refiner
from partsight.runtime.session import open_graph
from partsight.training.export.to_onnx import export, verify
from tests.models.by_hand import noise, random_boxes


def stirred(module):
    for weights in module.parameters():
        weights.data += 0.02 * torch.randn_like(weights)
    return module.eval().requires_grad_(False)


def test_pooling_agrees_with_a_plain_loop_also_past_the_edges():
    pooling, features = stirred(Pooling(3, stride=4, points=3)), torch.randn(2, 3, 9, 13)
    boxes, images = random_boxes(30, 80, 2, 50) - 15, torch.randint(2, (30,))
    for image, box, pooled in zip(images, boxes, pooling(features, images, boxes), strict=True):
        left, top, right, bottom = edges = (box - 0.5) / 4
        cells = [
            features[image, :, min(max(round(y), 0), 8), min(max(round(x), 0), 12)]
            for y in np.linspace(float(top), float(bottom), 3)
            for x in np.linspace(float(left), float(right), 3)
        ]
        assert_close(
            pooled, pooling.cells(torch.cat(cells)) + pooling.remainders(4 * (edges - edges.round()))
        )


def test_only_likely_boxes_change_and_none_depends_on_another():
    refiner, maps = stirred(Refiner([3, 5], 8, 2)), [torch.randn(1, 3, 16, 16), torch.randn(1, 5, 8, 8)]
    boxes, logits = random_boxes(3, 64, 5, 30), torch.tensor([[-6.0, -4], [-6, 1], [0, -5]])
    better, scores = refiner.refine(maps, boxes, logits)
    assert (better != boxes).all(dim=1).tolist() == [False, True, True]
    assert (scores != logits.sigmoid()).all(dim=1).tolist() == [False, True, True]
    assert_close(refiner.refine(maps, boxes[2:], logits[2:]), (better[2:], scores[2:]))

    refiner.offset += torch.tensor([0.5, -2])
    assert_close(refiner.refine(maps, boxes, logits)[0][1], better[1] + torch.tensor([0.5, -2, 0.5, -2]))


@pytest.mark.parametrize(
    ("bias", "shares"), [(-20, (0, 0)), (math.log(0.05 / 0.95), (0.01, 0.99)), (5, (1, 1))]
)
def test_the_export_refines_no_box_some_or_all(bias, shares):
    network = stirred(build_model("default", 1, pretrained=False))
    frames = [noise(1, *size) for size in ((75, 133), (150, 67), (3, 5))]
    for level, fused in zip(network.head.levels, network.neck(network.backbone(frames[0])), strict=True):
        level.classes.bias += bias - level(fused).logits.median()
    refined = network.candidates(frames[0])[0] != network(frames[0])[0].boxes
    assert shares[0] <= refined.any(dim=2).float().mean() <= shares[1]
    assert_close(
        torch.cat([level.scores for level in network.levels(frames[0])]), network.candidates(frames[0])[1][0]
    )
    verify(network, open_graph(export(network, None), threads=1), [frame[0].numpy() for frame in frames])
