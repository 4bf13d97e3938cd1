"""Greedy suppression that stops once it has kept enough, in torch and in the exported graph."""

from typing import Any

import torch
from torch import Tensor
from torchvision.ops import box_area, nms

BLOCK = 128  # boxes, whose overlaps with those kept fit a CPU's cache


def first_survivors(boxes: Tensor, iou: float, count: int) -> Tensor:
    """Of boxes that come best first, the indices of the first `count` that suppression keeps."""
    order = -torch.arange(boxes.shape[0], device=boxes.device).float()
    return _FirstSurvivors.apply(boxes, order, iou, count)


class _FirstSurvivors(torch.autograd.Function):
    """A Function only so that it can name its own ONNX node: torchvision's has no limit."""

    @staticmethod
    def forward(_: Any, boxes: Tensor, order: Tensor, iou: float, count: int) -> Tensor:
        # No box suppresses a better one, so the list can be taken in blocks, and its end left unread.
        indices = torch.arange(len(boxes), device=boxes.device)
        kept = indices[:0]
        for block in indices.split(BLOCK) if boxes.is_cpu else [indices]:
            free = block[_clear_of(boxes[block], boxes[kept], iou)] if len(kept) else block
            kept = torch.cat([kept, free[nms(boxes[free], order[free], iou)]])
            if len(kept) >= count:
                break
        return kept[:count]

    @staticmethod
    def symbolic(graph: Any, boxes: Any, order: Any, iou: float, count: int) -> Any:
        def constant(value: object) -> Any:
            return graph.op("Constant", value_t=torch.tensor(value))

        one_image = graph.op("Unsqueeze", boxes, constant([0]))
        one_class = graph.op("Unsqueeze", order, constant([0, 1]))
        kept = graph.op("NonMaxSuppression", one_image, one_class, constant([count]), constant([iou]))
        return graph.op("Gather", kept, constant(2), axis_i=1)  # rows are image, class and box


def _clear_of(boxes: Tensor, kept: Tensor, iou: float) -> Tensor:
    """Which boxes overlap none of `kept` by more than `iou`. By rows, it is far quicker than `box_iou`."""
    (left, top, right, bottom), others = boxes.T[..., None], kept.T.contiguous()
    shared = right.minimum(others[2]).sub_(left.maximum(others[0])).clamp_(min=0)
    shared *= bottom.minimum(others[3]).sub_(top.maximum(others[1]))
    return shared.mul_(1 + 1 / iou).sub_(box_area(kept)).amax(dim=1) <= box_area(boxes)
