"""SSD's matching, hard negatives and loss. They take a batch at once, or a GPU would wait on every image.

B: images. G: objects in the fullest image. D: default boxes. Class 0 is background.
"""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou

from partsight.models.layers.box_coder import VARIANCES, encode
from partsight.models.layers.crowds import in_crowds
from partsight.models.network import IGNORED, Targets

MATCH_IOU = 0.5
NEGATIVES_PER_POSITIVE = 3
# SSD learns nothing from an image without objects, which has no positives and so no negatives.
# Here such an image counts as this many positives; 0 is the original.
EMPTY_IMAGE_POSITIVES = 10
NO_OBJECT, IN_CROWD = -1, -2
MOST_PAIRS = 4_000_000  # of an object and a default box, at once: a crowded image pads all the others


def match(targets: Targets, defaults: Tensor) -> Tensor:
    """The index of the object that each default box learns, or NO_OBJECT or IN_CROWD: shape (B, D)."""
    boxes, labels = targets
    if labels.shape[1] == 0:
        return torch.full((len(labels), len(defaults)), NO_OBJECT, device=defaults.device)
    images = max(1, MOST_PAIRS // (labels.shape[1] * len(defaults)))
    parts = zip(boxes.split(images), labels.split(images), strict=True)
    return torch.cat([_match(*part, defaults) for part in parts])


def _match(boxes: Tensor, labels: Tensor, defaults: Tensor) -> Tensor:
    real = labels >= 0
    overlap = box_iou(boxes, defaults[None]).where(real[..., None], -1)  # (B, G, D)
    best_overlap, best_object = overlap.max(dim=1)
    crowded = in_crowds(defaults, boxes * (labels == IGNORED)[..., None])
    owners = torch.where(best_overlap >= MATCH_IOU, best_object, torch.where(crowded, IN_CROWD, NO_OBJECT))
    # The best free pair, again and again, so that two close objects cannot claim the same box.
    for _ in range(min(int(real.sum(dim=1).max()), len(defaults))):
        best, pair = overlap.flatten(1).max(dim=1, keepdim=True)
        row, column = pair // len(defaults), pair % len(defaults)
        owners.scatter_(1, column, torch.where(best >= 0, row, owners.gather(1, column)))
        overlap.scatter_(1, row[..., None].expand_as(overlap[:, :1]), -1)
        overlap.scatter_(2, column[..., None].expand_as(overlap[..., :1]), -1)
    return owners


def multibox_loss(
    logits: Tensor,
    offsets: Tensor,
    defaults: Tensor,
    targets: Targets,
    empty_image_positives: int = EMPTY_IMAGE_POSITIVES,
) -> dict[str, Tensor]:
    """For logits (B, D, classes + 1) and offsets (B, D, 4)."""
    owners = match(targets, defaults)
    positive = owners >= 0
    images, places = positive.nonzero(as_tuple=True)
    objects = images, owners[images, places]
    classes = torch.zeros_like(owners).index_put((images, places), targets.labels[objects] + 1)
    entropy = functional.cross_entropy(logits.transpose(1, 2), classes, reduction="none")

    counts = positive.sum(dim=1, keepdim=True)
    counts = counts.where(counts > 0, empty_image_positives)
    negatives = (entropy * (owners == NO_OBJECT)).sort(dim=1, descending=True, stable=True).values
    hardest = torch.arange(len(defaults), device=defaults.device) < NEGATIVES_PER_POSITIVE * counts
    wanted = encode(targets.boxes[objects], defaults[places], VARIANCES)
    total = counts.sum().clamp(min=1)
    return {
        "class": (entropy * positive + negatives * hardest).sum() / total,
        "box": functional.smooth_l1_loss(offsets[images, places], wanted, reduction="sum") / total,
    }
