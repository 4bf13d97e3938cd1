"""Hard-negative mining: showing the network again the crops in which it raised a false alarm.

Whatever looks like a defect on a good part is rare. A crop drawn at random seldom holds one, and one
showing does not teach it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from partsight.images.flips import Flip
from partsight.models.anchor_free.assignment import background
from partsight.models.anchor_free.loss import detection_loss
from partsight.models.network import PADDING, Network, Targets
from partsight.training.batches.crops import cut
from partsight.training.batches.examples import Example, collate
from partsight.training.recipe import Objective

KEPT = 128
MOST_OBJECTS = 48  # in a crop that is kept
LEAST_SCORE = 0.15
START = 0.05  # of the budget; until then every crop is hard
# Each repeat counts for less, so that an object which the labels left out is not taught for ever.
FADING = 0.9


class HardNegativeMining(Objective):
    """Adds up to `count` kept crops to each batch. They are buffers, so a checkpoint has them."""

    pixels: Tensor
    boxes: Tensor
    labels: Tensor
    hardness: Tensor  # 0 for an empty place
    weight: Tensor

    def __init__(self, network: Network, *, side: int, count: int, flips: Sequence[Flip]) -> None:
        super().__init__(network)
        self.side, self.count, self.flips = side, count, flips
        self.register_buffer(
            "pixels", torch.zeros(KEPT, side * side * network.input_channels, dtype=torch.uint8)
        )
        self.register_buffer("boxes", torch.zeros(KEPT, MOST_OBJECTS, 4))
        self.register_buffer("labels", torch.full((KEPT, MOST_OBJECTS), PADDING))
        self.register_buffer("hardness", torch.zeros(KEPT))
        self.register_buffer("weight", torch.ones(KEPT))

    def forward(self, images: Tensor, targets: Targets, progress: float) -> dict[str, Tensor]:
        weights = [1.0] * len(images)
        count = min(self.count, int(self.hardness.count_nonzero()) // 8)
        if count and images.shape[1] == self.side:
            rows = torch.multinomial(self.hardness.square(), count)
            weights += (FADING * self.weight[rows]).tolist()
            self.hardness[rows] = 0
            images, targets = self._with_kept(images, targets, rows.tolist())
        prediction = self.network(images)
        if progress >= START:
            alarms = prediction.logits.detach().sigmoid() * background(prediction, targets)
            scores, cells = alarms.amax(dim=2).max(dim=1)
            for crop, (score, weight) in enumerate(zip(scores.tolist(), weights, strict=True)):
                if score * weight >= LEAST_SCORE and score * weight > self.hardness.min():
                    shown = _example(images[crop], targets.boxes[crop], targets.labels[crop])
                    self._keep(self._around(prediction.cells[cells[crop], :2], shown), score * weight, weight)
        return detection_loss(prediction, targets)

    def _with_kept(self, images: Tensor, targets: Targets, rows: list[int]) -> tuple[Tensor, Targets]:
        pixels = self.pixels.view(KEPT, self.side, self.side, -1)
        kept = (_example(pixels[row], self.boxes[row], self.labels[row]) for row in rows)
        old = collate([each.flipped(self.flips[int(torch.randint(len(self.flips), ()))]) for each in kept])
        both = targets, Targets(*(part.to(images.device) for part in old.targets))
        most = max(each.labels.shape[1] for each in both)
        boxes = [functional.pad(each.boxes, (0, 0, 0, most - each.labels.shape[1])) for each in both]
        labels = [
            functional.pad(each.labels, (0, most - each.labels.shape[1]), value=PADDING) for each in both
        ]
        return torch.cat([images, old.images.to(images.device)]), Targets(torch.cat(boxes), torch.cat(labels))

    def _around(self, alarm: Tensor, crop: Example) -> Example:
        """The crop itself or, of a wide one, the part with the alarm."""
        corner = (alarm.cpu().numpy() - self.side / 2).astype(int).clip(0, len(crop.pixels) - self.side)
        return cut(crop, corner, self.side, self.side)

    def _keep(self, crop: Example, hardness: float, weight: float) -> None:
        if (objects := len(crop.labels)) <= MOST_OBJECTS:
            row = self.hardness.argmin()
            self.pixels[row] = torch.from_numpy(crop.pixels).flatten()
            self.hardness[row], self.weight[row], self.labels[row] = hardness, weight, PADDING
            self.boxes[row, :objects] = torch.from_numpy(crop.boxes)
            self.labels[row, :objects] = torch.from_numpy(crop.labels)


def _example(pixels: Tensor, boxes: Tensor, labels: Tensor) -> Example:
    real = labels != PADDING
    return Example(pixels.cpu().numpy(), boxes[real].cpu().numpy(), labels[real].cpu().numpy(), "")
