"""Each stage's loss: cross-entropy against soft targets, and GIoU weighted by how sure a box is."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from partsight.models.anchor_free.assignment import Assignment, assign, false_alarms, paired_iou
from partsight.models.anchor_free.head import Prediction
from partsight.models.anchor_free.refiner import LEAST_SCORE
from partsight.models.network import PADDING, Targets

BOX_WEIGHT = 4.0
REFINED_SHARE = 1 / 24  # of a batch's cells
LEAST_REFINED = 16
ALARM_SHARE = 0.25  # of those, at most, are kept for false alarms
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
    likely = torch.maximum(prediction.logits.detach().sigmoid() * wanted.counted, wanted.scores).amax(dim=2)
    images, cells = _chosen_cells(likely, false_alarms(prediction, targets))
    boxes, logits = prediction.boxes[images, cells].detach(), prediction.logits[images, cells].detach()
    better, second = refine(images, boxes, logits)
    truths, labels = _nearest_objects(boxes, targets, images)
    matched = labels >= 0
    quality = paired_iou(better.detach(), truths) * matched
    scores = functional.one_hot(labels.clamp(min=0), second.shape[1]) * quality[:, None]
    return (
        _class_loss(second, scores, wanted.counted[images, cells]),
        _box_loss(better[matched], truths[matched], likely[images, cells][matched]),
    )


def _chosen_cells(likely: Tensor, alarms: Tensor) -> tuple[Tensor, Tensor]:
    """The images and cells that score highest or should. Objects alone would fill a mosaic's share."""
    count = min(likely.numel(), max(LEAST_REFINED, round(REFINED_SHARE * likely.numel())))
    loudest = alarms.flatten().topk(int(ALARM_SHARE * count))
    ranks = likely.flatten().index_add(0, loudest.indices, (loudest.values >= LEAST_SCORE).float())
    rows = ranks.topk(count).indices
    return rows // likely.shape[1], rows % likely.shape[1]


def _nearest_objects(boxes: Tensor, targets: Targets, images: Tensor) -> tuple[Tensor, Tensor]:
    """The box and label of the object that each box overlaps most. The label is PADDING for background."""
    # One more row serves an image without objects.
    truths = functional.pad(targets.boxes, (0, 0, 0, 1))
    labels = functional.pad(targets.labels, (0, 1), value=PADDING)
    overlaps, rows = (paired_iou(boxes[:, None], truths[images]) * (labels[images] >= 0)).max(dim=1)
    return truths[images, rows], torch.where(overlaps >= LEAST_IOU, labels[images, rows], PADDING)


def _class_loss(logits: Tensor, scores: Tensor, counted: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, scores, reduction="none")
    return (losses * counted).sum() / scores.sum().clamp(min=1)  # without objects it still teaches background


def _box_loss(boxes: Tensor, truths: Tensor, weights: Tensor) -> Tensor:
    return BOX_WEIGHT * (generalized_box_iou_loss(boxes, truths) * weights).sum() / weights.sum().clamp(min=1)
