"""SSD's matching, hard negatives and loss.

B: images. G: objects in one image. D: default boxes. Class 0 is background.
"""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou

from partsight.models.coding import VARIANCES, encode
from partsight.models.crowds import crowds_of, in_crowds
from partsight.models.network import Targets

MATCH_IOU = 0.5
NEGATIVES_PER_POSITIVE = 3
# SSD learns nothing from an image without objects, which has no positives and so no negatives.
# Here such an image counts as this many positives; 0 is the original.
EMPTY_IMAGE_POSITIVES = 10


def match(objects: Tensor, defaults: Tensor) -> Tensor:
    """The index of the object that each default box learns, or -1: shape (D,)."""
    if len(objects) == 0:
        return torch.full((len(defaults),), -1, device=defaults.device)
    overlap = box_iou(objects, defaults)
    best_overlap, best_object = overlap.max(dim=0)
    owners = torch.where(best_overlap >= MATCH_IOU, best_object, -1)
    # The best free pair, again and again, so that two close objects cannot claim the same box.
    for _ in range(min(len(objects), len(defaults))):
        row, column = divmod(int(overlap.argmax()), len(defaults))
        owners[column] = row
        overlap[row, :] = overlap[:, column] = -1
    return owners


def multibox_loss(
    logits: Tensor,
    offsets: Tensor,
    defaults: Tensor,
    targets: Targets,
    empty_image_positives: int = EMPTY_IMAGE_POSITIVES,
) -> dict[str, Tensor]:
    """For logits (B, D, classes + 1) and offsets (B, D, 4)."""
    confidence = location = logits.new_zeros(())
    positives = 0
    for image, (image_logits, image_offsets) in enumerate(zip(logits, offsets, strict=True)):
        boxes, labels = targets.of(image)
        owners = match(boxes, defaults)
        positive = owners >= 0
        classes = torch.zeros_like(owners)
        classes[positive] = labels[owners[positive]] + 1
        entropy = functional.cross_entropy(image_logits, classes, reduction="none")

        count = int(positive.sum()) or empty_image_positives
        negatives = entropy[~positive & ~in_crowds(defaults, crowds_of(targets, image))]
        hardest = negatives.topk(min(NEGATIVES_PER_POSITIVE * count, len(negatives))).values
        wanted = encode(boxes[owners[positive]], defaults[positive], VARIANCES)
        confidence = confidence + entropy[positive].sum() + hardest.sum()
        location = location + functional.smooth_l1_loss(image_offsets[positive], wanted, reduction="sum")
        positives += count
    return {"class": confidence / max(positives, 1), "box": location / max(positives, 1)}
