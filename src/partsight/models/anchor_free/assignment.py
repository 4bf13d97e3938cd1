"""Task-aligned assignment (Feng et al. 2021): each object is learnt by the cells that see it best.

B: images. G: objects in the fullest image. N: cells. C: classes.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from partsight.models.anchor_free.head import Prediction
from partsight.models.network import IGNORED, UNLABELLED, Targets

CELLS_PER_OBJECT = 8
SCORE_POWER = 0.5
IOU_POWER = 6.0
TINY = 1e-30


class Assignment(NamedTuple):
    scores: Tensor  # (B, N, C) soft targets: 0 for background, up to the object's best IoU
    boxes: Tensor  # (B, N, 4) meaningful where a score is above 0
    counted: Tensor  # (B, N, C) false for background cells inside a region that is ignored for the class


@torch.no_grad()
def assign(prediction: Prediction, targets: Targets) -> Assignment:
    logits, boxes, cells = prediction
    if targets.labels.shape[1] == 0:
        return Assignment(torch.zeros_like(logits), boxes, torch.ones_like(logits, dtype=torch.bool))

    inside = _inside(targets.boxes, cells)
    candidate = inside & (targets.labels >= 0)[..., None]
    labels = targets.labels.clamp(min=0)
    # In a mosaic, few of the pairs of an object and a cell are candidates.
    image, row, cell = pairs = candidate.nonzero(as_tuple=True)
    ious, scores = (
        paired_iou(targets.boxes[image, row], boxes[image, cell]),
        logits[image, cell, labels[image, row]],
    )
    overlap, alignment = boxes.new_zeros((2, *candidate.shape))  # (B, G, N)
    overlap[pairs], alignment[pairs] = ious, scores.sigmoid() ** SCORE_POWER * ious**IOU_POWER + TINY

    best = alignment.topk(min(CELLS_PER_OBJECT, len(cells)), dim=2).indices
    chosen = torch.zeros_like(candidate).scatter_(2, best, True) & candidate
    # A cell that several objects chose goes to the one its box overlaps most.
    owner = torch.where(chosen, overlap, -1).max(dim=1).indices
    chosen &= owner[:, None] == torch.arange(labels.shape[1], device=owner.device)[:, None]

    alignment, overlap = alignment * chosen, overlap * chosen
    share = alignment / alignment.amax(dim=2, keepdim=True).clamp(min=TINY)
    quality = (share * overlap.amax(dim=2, keepdim=True)).amax(dim=1)
    ignored = _in_any(inside, _ignored_classes(targets.labels, logits.shape[2]))
    return Assignment(
        scores=functional.one_hot(labels.gather(1, owner), logits.shape[2]) * quality[..., None],
        boxes=targets.boxes.gather(1, owner[..., None].expand(-1, -1, 4)),
        counted=chosen.any(dim=1)[..., None] | ~ignored,
    )


def background(prediction: Prediction, targets: Targets) -> Tensor:
    """For each class, which cells lie in no labelled box and no region that is ignored for it, (B, N, C)."""
    classes = _ignored_classes(targets.labels, prediction.logits.shape[2]) | (targets.labels >= 0)[..., None]
    return ~_in_any(_inside(targets.boxes, prediction.cells), classes)


def false_alarms(prediction: Prediction, targets: Targets) -> Tensor:
    """Each cell's highest score for a class that it is background for, (B, N)."""
    return (prediction.logits.detach().sigmoid() * background(prediction, targets)).amax(dim=2)


def _ignored_classes(labels: Tensor, count: int) -> Tensor:
    """The classes that each row says nothing about, (B, G, C)."""
    labels = labels[..., None]
    return (labels == IGNORED) | (labels == UNLABELLED - torch.arange(count, device=labels.device))


def _in_any(inside: Tensor, classes: Tensor) -> Tensor:
    """From (B, G, N) and (B, G, C), the cells in some box that is marked for each class, (B, N, C)."""
    return inside.mT.float() @ classes.float() > 0


def _inside(boxes: Tensor, cells: Tensor) -> Tensor:
    """Which cells each box holds, (B, G, N). A box counts as at least one finest cell wide and high."""
    middle = (boxes[..., None, :2] + boxes[..., None, 2:]) / 2
    half = (boxes[..., None, 2:] - boxes[..., None, :2]).clamp(min=cells[:, 2].min()) / 2
    across, down = ((cells[:, axis] - middle[..., axis]).abs() <= half[..., axis] for axis in (0, 1))
    return across & down


def paired_iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes that lie in the same place of the two tensors."""
    near, far = torch.maximum(first[..., :2], second[..., :2]), torch.minimum(first[..., 2:], second[..., 2:])
    shared = (far - near).clamp(min=0).prod(dim=-1)
    areas = sum((box[..., 2:] - box[..., :2]).prod(dim=-1) for box in (first, second))
    return shared / (areas - shared).clamp(min=1e-9)
