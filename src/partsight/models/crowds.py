"""Crowd regions hold objects that nobody labelled, so the boxes in them are not taught as background."""

import torch
from torch import Tensor
from torchvision.ops import box_area

from partsight.models.network import IGNORED, Targets


def crowds_of(targets: Targets, image: int) -> Tensor:
    return targets.boxes[image][targets.labels[image] == IGNORED]


def in_crowds(boxes: Tensor, crowds: Tensor) -> Tensor:
    """Which boxes have at least half of their area in one crowd, as COCO's metric has it."""
    near = torch.maximum(boxes[:, None, :2], crowds[:, :2])
    far = torch.minimum(boxes[:, None, 2:], crowds[:, 2:])
    return ((far - near).clamp(min=0).prod(dim=2) >= box_area(boxes)[:, None] / 2).any(dim=1)
