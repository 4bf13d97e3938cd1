"""Each stage's loss: cross-entropy against soft targets, and GIoU weighted by how sure a box is."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from partsight.models.anchor_free.assignment import Assignment, assign, paired_iou
from partsight.models.anchor_free.head import Prediction
from partsight.models.network import Targets

BOX_WEIGHT = 4.0
REFINED_SHARE = 1 / 24  # of a batch's cells
LEAST_REFINED = 16
LEAST_IOU = 0.4  # with an object, under which a box is background to the second stage

Refine = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]  # a `Refiner` with its maps


def detection_loss(
    prediction: Prediction, targets: Targets, refine: Refine | None = None
) -> dict[str, Tensor]:
    wanted = assign(prediction, targets)
    weights = wanted.scores.sum(dim=2)
    positive = weights > 0
    classes = _class_loss(prediction.logits, wanted.scores, wanted.counted)
    boxes = _box_loss(prediction.boxes[positive], wanted.boxes[positive], weights[positive])
    if refine:
        second_classes, second_boxes = _second_stage(prediction, targets, wanted, refine)
        classes, boxes = classes + second_classes, boxes + second_boxes
    return {"class": classes, "box": boxes}


def _second_stage(
    prediction: Prediction, targets: Targets, wanted: Assignment, refine: Refine
) -> tuple[Tensor, Tensor]:
    """It learns from the cells that score highest or should, so false alarms are among them."""
    logits, boxes = prediction.logits.detach(), prediction.boxes.detach()
    likely = torch.maximum(logits.sigmoid() * wanted.counted, wanted.scores).amax(dim=2)
    count = min(likely.numel(), max(LEAST_REFINED, round(REFINED_SHARE * likely.numel())))
    weights, rows = likely.flatten().topk(count)
    images, _ = chosen = rows // likely.shape[1], rows % likely.shape[1]
    better, second = refine(images, boxes[chosen], logits[chosen])

    # One more row, without an object, serves an image that has none.
    truths, labels = (
        functional.pad(targets.boxes, (0, 0, 0, 1)),
        functional.pad(targets.labels, (0, 1), value=-1),
    )
    overlaps, nearest = (paired_iou(boxes[chosen][:, None], truths[images]) * (labels[images] >= 0)).max(
        dim=1
    )
    truths, labels, matched = truths[images, nearest], labels[images, nearest], overlaps >= LEAST_IOU
    quality = paired_iou(better.detach(), truths) * matched
    scores = functional.one_hot(labels.clamp(min=0), second.shape[1]) * quality[:, None]
    return (
        _class_loss(second, scores, wanted.counted[chosen]),
        _box_loss(better[matched], truths[matched], weights[matched]),
    )


def _class_loss(logits: Tensor, scores: Tensor, counted: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, scores, reduction="none")
    return (losses * counted).sum() / scores.sum().clamp(min=1)  # without objects it still teaches background


def _box_loss(boxes: Tensor, truths: Tensor, weights: Tensor) -> Tensor:
    return BOX_WEIGHT * (generalized_box_iou_loss(boxes, truths) * weights).sum() / weights.sum().clamp(min=1)
