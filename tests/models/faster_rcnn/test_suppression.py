import onnxruntime
import pytest
import torch
from torch import nn

from partsight.models.faster_rcnn.suppression import BLOCK, first_survivors
from partsight.training.export.to_onnx import traced
from tests.models.by_hand import iou, random_boxes


def survivors_by_loop(boxes, most_iou):
    kept = []
    for index, box in enumerate(boxes):
        if all(iou(box, boxes[other]) <= most_iou for other in kept):
            kept.append(index)
    return kept


class FirstFifty(nn.Module):
    def forward(self, boxes):
        return first_survivors(boxes, 0.3, 50)


@pytest.mark.parametrize("most_iou", [0.3, 0.7])
@pytest.mark.parametrize("count", [0, 1, BLOCK, BLOCK + 1, 4 * BLOCK])
def test_it_keeps_what_a_plain_loop_keeps_first(count, most_iou):
    boxes = random_boxes(count, 120, least=10, most=60)
    wanted = survivors_by_loop(boxes.tolist(), most_iou)
    for most in (1, len(wanted) * 3 // 4 + 1, count + 1):
        assert first_survivors(boxes, most_iou, most).tolist() == wanted[:most]


def test_a_whole_block_may_be_suppressed():
    boxes = torch.tensor([[0.0, 0, 10, 10]] * (2 * BLOCK) + [[20, 20, 30, 30]])
    assert first_survivors(boxes, 0.7, 5).tolist() == [0, 2 * BLOCK]


@pytest.mark.parametrize("count", [0, 1, 20, 4 * BLOCK])
def test_the_exported_graph_keeps_the_same_for_any_number_of_boxes(count):
    graph = traced(FirstFifty(), {"boxes": random_boxes(7)}, ["kept"], {"boxes": {0: "boxes"}})
    boxes = random_boxes(count, 200, least=10, most=60)
    (kept,) = onnxruntime.InferenceSession(graph).run(None, {"boxes": boxes.numpy()})
    assert kept.tolist() == survivors_by_loop(boxes.tolist(), 0.3)[:50]
