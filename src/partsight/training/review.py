"""Showing the network again the crops in which it saw an object that is not there.

Whatever looks like a defect on a good part is rare. A crop drawn at random seldom holds one, and a single
look does not teach it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from partsight.models.anchor_free.assignment import background
from partsight.models.anchor_free.loss import detection_loss
from partsight.models.network import PADDING, Network, Targets
from partsight.training.examples import Example, collate
from partsight.training.recipe import Objective
from partsight.training.symmetry import Move

KEPT = 128
MOST_OBJECTS = 48  # in a crop that is kept
LEAST_SCORE = 0.15
START = 0.05  # of the budget; until then every crop is hard
# Each review counts for less, so that an object which the labels left out is not taught for ever.
FADING = 0.9


class Reviewing(Objective):
    """Adds up to `count` kept crops to each batch. They are buffers, so a checkpoint has them."""

    pixels: Tensor
    boxes: Tensor
    labels: Tensor
    hardness: Tensor  # 0 for an empty place
    weight: Tensor

    def __init__(self, network: Network, *, side: int, count: int, moves: Sequence[Move]) -> None:
        super().__init__(network)
        self.side, self.count, self.moves = side, count, moves
        self.register_buffer("pixels", torch.zeros(KEPT, side * side * 3, dtype=torch.uint8))
        self.register_buffer("boxes", torch.zeros(KEPT, MOST_OBJECTS, 4))
        self.register_buffer("labels", torch.full((KEPT, MOST_OBJECTS), PADDING))
        self.register_buffer("hardness", torch.zeros(KEPT))
        self.register_buffer("weight", torch.ones(KEPT))

    def forward(self, images: Tensor, targets: Targets, progress: float) -> dict[str, Tensor]:
        weights = [1.0] * len(images)
        if count := min(self.count, int(self.hardness.count_nonzero()) // 8):
            rows = torch.multinomial(self.hardness.square(), count)
            weights += (FADING * self.weight[rows]).tolist()
            self.hardness[rows] = 0
            images, targets = self._with_kept(images, targets, rows.tolist())
        prediction = self.network(images)
        if progress >= START:
            alarms = prediction.logits.detach().sigmoid().amax(dim=2) * background(prediction.cells, targets)
            for crop, (score, weight) in enumerate(zip(alarms.amax(dim=1).tolist(), weights, strict=True)):
                self._keep(images[crop], targets.boxes[crop], targets.labels[crop], score * weight, weight)
        return detection_loss(prediction, targets)

    def _with_kept(self, images: Tensor, targets: Targets, rows: list[int]) -> tuple[Tensor, Targets]:
        old = collate(
            [self.moves[int(torch.randint(len(self.moves), ()))].apply(self._example(row)) for row in rows]
        )
        both = targets, Targets(*(part.to(images.device) for part in old.targets))
        most = max(each.labels.shape[1] for each in both)
        boxes = [functional.pad(each.boxes, (0, 0, 0, most - each.labels.shape[1])) for each in both]
        labels = [
            functional.pad(each.labels, (0, most - each.labels.shape[1]), value=PADDING) for each in both
        ]
        return torch.cat([images, old.images.to(images.device)]), Targets(torch.cat(boxes), torch.cat(labels))

    def _example(self, row: int) -> Example:
        real = self.labels[row] != PADDING
        parts = self.pixels[row].view(self.side, self.side, 3), self.boxes[row][real], self.labels[row][real]
        pixels, boxes, labels = (part.cpu().numpy() for part in parts)
        return Example(pixels, boxes, labels, "")

    def _keep(self, pixels: Tensor, boxes: Tensor, labels: Tensor, hardness: float, weight: float) -> None:
        if not hardness >= LEAST_SCORE:
            return
        row, objects = self.hardness.argmin(), int((labels != PADDING).sum())
        if hardness > self.hardness[row] and objects <= MOST_OBJECTS:
            self.pixels[row], self.hardness[row], self.weight[row] = pixels.flatten(), hardness, weight
            self.labels[row] = PADDING
            self.boxes[row, :objects], self.labels[row, :objects] = boxes[:objects], labels[:objects]
