"""Cross-entropy against soft targets, and GIoU weighted by them."""

from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from partsight.models.anchor_free.assignment import assign
from partsight.models.anchor_free.head import Prediction
from partsight.models.network import Targets

BOX_WEIGHT = 4.0


def detection_loss(prediction: Prediction, targets: Targets) -> dict[str, Tensor]:
    wanted = assign(prediction, targets)
    weights = wanted.scores.sum(dim=2)
    positive = weights > 0
    total = weights.sum().clamp(min=1)  # a batch without objects still teaches background
    classes = functional.binary_cross_entropy_with_logits(prediction.logits, wanted.scores, reduction="none")
    boxes = generalized_box_iou_loss(prediction.boxes[positive], wanted.boxes[positive])
    return {
        "class": (classes * wanted.counted).sum(dim=2).sum() / total,
        "box": BOX_WEIGHT * (boxes * weights[positive]).sum() / total,
    }
