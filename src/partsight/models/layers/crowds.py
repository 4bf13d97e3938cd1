"""Crowd regions hold objects that nobody labelled, so the boxes in them are not taught as background."""

import torch
from torch import Tensor
from torchvision.ops import box_area

from partsight.models.network import IGNORED, Targets


def crowds_of(targets: Targets, image: int) -> Tensor:
    return targets.boxes[image][targets.labels[image] == IGNORED]


def in_crowds(boxes: Tensor, crowds: Tensor) -> Tensor:
    """Which boxes have at least half of their area in one crowd, as COCO's metric has it.

    Crowds (G, 4) give a mask (N,), and a batch of them (B, G, 4) gives (B, N).
    """
    near = torch.maximum(boxes[:, :2], crowds[..., None, :2])
    far = torch.minimum(boxes[:, 2:], crowds[..., None, 2:])
    return ((far - near).clamp(min=0).prod(dim=-1) >= box_area(boxes) / 2).any(dim=-2)
