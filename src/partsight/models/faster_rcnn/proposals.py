"""The region proposal network, for one image.

A: anchors over the whole map. G: objects, possibly 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou

from partsight.models.faster_rcnn.anchors import STRIDE, anchor_shapes
from partsight.models.faster_rcnn.sampling import sample
from partsight.models.faster_rcnn.suppression import first_survivors
from partsight.models.layers.box_coder import NO_VARIANCES, decode, encode
from partsight.models.layers.crowds import in_crowds
from partsight.models.layers.grid import boxes_around, by_box, cell_centres

POSITIVE_IOU, NEGATIVE_IOU = 0.7, 0.3
SAMPLED_ANCHORS = 256
PROPOSAL_IOU = 0.7
TRAINING_COUNTS, TEST_COUNTS = (12_000, 2_000), (6_000, 300)  # before and after suppression


class Objectness(NamedTuple):
    logits: Tensor  # (A, 2) background, object
    offsets: Tensor  # (A, 4)
    anchors: Tensor  # (A, 4)
    limits: Tensor  # (4,) the image's width and height, twice


class ProposalNetwork(nn.Module):
    shapes: Tensor

    def __init__(self, channels: int, scales: Sequence[float], least_side: float) -> None:
        super().__init__()
        self.least_side = least_side
        self.register_buffer("shapes", torch.tensor(anchor_shapes(scales)), persistent=False)
        self.shared = nn.Conv2d(channels, 512, 3, padding=1)
        self.scores = nn.Conv2d(512, 2 * len(self.shapes), 1)
        self.boxes = nn.Conv2d(512, 4 * len(self.shapes), 1)
        for layer in (self.shared, self.scores, self.boxes):
            initialise(layer, deviation=0.01)

    def forward(self, features: Tensor, image: Tensor) -> Objectness:
        hidden = self.shared(features).relu()
        centres = cell_centres(features.shape[2], features.shape[3], STRIDE, features.device)
        # Made by arithmetic, so that a trace follows the size and does not fix it.
        width, height = (features.new_ones((), dtype=torch.float32) * image.shape[axis] for axis in (2, 1))
        return Objectness(
            logits=by_box(self.scores(hidden), 2)[0],
            offsets=by_box(self.boxes(hidden), 4)[0],
            anchors=boxes_around(centres, self.shapes),
            limits=torch.stack([width, height, width, height]),
        )

    def propose(self, objectness: Objectness, counts: tuple[int, int]) -> Tensor:
        """The best boxes, through which no gradient flows."""
        logits, offsets = objectness.logits.detach(), objectness.offsets.detach()
        boxes = torch.minimum(
            decode(offsets, objectness.anchors, NO_VARIANCES).clamp(min=0), objectness.limits
        )
        large = ((boxes[:, 2:] - boxes[:, :2]).amin(dim=1) >= self.least_side).nonzero()[:, 0]
        boxes, scores = boxes[large], (logits[:, 1] - logits[:, 0])[large]
        boxes = boxes[_best_first(scores)[: counts[0]]]
        return boxes[first_survivors(boxes, PROPOSAL_IOU, counts[1])]


def _best_first(scores: Tensor) -> Tensor:
    # Blank areas tie. ONNX's sort is stable without being asked, and cannot be asked.
    if torch.jit.is_tracing():
        return scores.sort(descending=True).indices
    return scores.sort(descending=True, stable=True).indices


def initialise(layer: nn.Conv2d | nn.Linear, deviation: float) -> None:
    assert layer.bias is not None
    nn.init.normal_(layer.weight, std=deviation)
    nn.init.zeros_(layer.bias)


def label_anchors(anchors: Tensor, objects: Tensor, limits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Which anchors are positive and which negative, and the object that each overlaps most."""
    inside = ((anchors >= 0) & (anchors <= limits)).all(dim=1)
    if len(objects) == 0:
        return torch.zeros_like(inside), inside, torch.zeros_like(inside, dtype=torch.long)
    overlap = box_iou(objects, anchors) * inside
    best_overlap, owners = overlap.max(dim=0)
    # A small object ties among all the anchors that hold it, though rounding makes them differ by a hair.
    favourite = ((overlap >= overlap.amax(dim=1, keepdim=True) * (1 - 1e-5)) & (overlap > 0)).any(dim=0)
    positive = favourite | (best_overlap >= POSITIVE_IOU)
    return positive, inside & ~positive & (best_overlap < NEGATIVE_IOU), owners


def proposal_loss(objectness: Objectness, objects: Tensor, crowds: Tensor) -> dict[str, Tensor]:
    logits, offsets, anchors, limits = objectness
    positive, negative, owners = label_anchors(anchors, objects, limits)
    negative = negative & ~in_crowds(anchors, crowds)
    positives, negatives = sample(positive, negative, SAMPLED_ANCHORS, positive_share=0.5)
    sampled = torch.cat([positives, negatives])
    wanted = encode(objects[owners[positives]], anchors[positives], NO_VARIANCES)
    scores = functional.cross_entropy(logits[sampled], positive[sampled].long(), reduction="sum")
    boxes = functional.smooth_l1_loss(offsets[positives], wanted, beta=1 / 9, reduction="sum")
    return {"proposal_class": scores / max(len(sampled), 1), "proposal_box": boxes / max(len(sampled), 1)}
