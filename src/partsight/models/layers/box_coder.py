"""Boxes as offsets from reference boxes, as SSD and Faster R-CNN share them."""

import math

import torch
from torch import Tensor

VARIANCES = (0.1, 0.2)  # of centre and size
NO_VARIANCES = (1.0, 1.0)
MAX_LOG_RATIO = math.log(1000)  # keeps exp finite


def encode(boxes: Tensor, references: Tensor, variances: tuple[float, float]) -> Tensor:
    (centre, size), (reference_centre, reference_size) = _centre_form(boxes), _centre_form(references)
    shift = (centre - reference_centre) / reference_size / variances[0]
    return torch.cat([shift, torch.log(size / reference_size) / variances[1]], dim=-1)


def decode(offsets: Tensor, references: Tensor, variances: tuple[float, float]) -> Tensor:
    reference_centre, reference_size = _centre_form(references)
    centre = reference_centre + offsets[..., :2] * variances[0] * reference_size
    half = reference_size * (offsets[..., 2:] * variances[1]).clamp(max=MAX_LOG_RATIO).exp() / 2
    return torch.cat([centre - half, centre + half], dim=-1)


def _centre_form(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
