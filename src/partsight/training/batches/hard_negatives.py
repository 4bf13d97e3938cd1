"""Hard-negative mining: showing the network again the places where it raised a false alarm.

Whatever looks like a defect on a good part is rare. A crop drawn at random seldom holds one, and one
showing does not teach it.
"""

from collections.abc import Sequence
from itertools import islice, product

import numpy as np
import torch
from torch import Tensor

from partsight.boxes import areas, intersections
from partsight.images.flips import Flip
from partsight.models.anchor_free.assignment import false_alarms
from partsight.models.anchor_free.head import Prediction
from partsight.models.anchor_free.network import AnchorFreeDetector
from partsight.models.network import IGNORED, PADDING, Targets
from partsight.training.batches.crops import cut
from partsight.training.batches.examples import Example, collate
from partsight.training.recipe import Objective

KEPT = 128
MOST_OBJECTS = 48  # in a crop that is kept
LEAST_SCORE = 0.15
START = 0.05  # of the budget; until then every crop is hard
# Each repeat counts for less, so that an object which the labels left out is not taught for ever.
FADING = 0.9
MOST_HIDDEN = 0.1  # of an object, by a crop that is laid over it

Block = tuple[int, int, int]  # a square of the batch, and a row and a column in it


class HardNegativeMining(Objective):
    """Lays up to `count` kept crops over each batch. They are buffers, so a checkpoint has them.

    Each square of a batch is divided into blocks of their `side`, and each block gives its worst alarm.
    """

    network: AnchorFreeDetector
    pixels: Tensor
    boxes: Tensor
    labels: Tensor
    hardness: Tensor  # 0 for an empty place
    weight: Tensor

    def __init__(self, network: AnchorFreeDetector, *, side: int, count: int, flips: Sequence[Flip]) -> None:
        super().__init__(network)
        self.side, self.count, self.flips = side, count, flips
        channels = network.input_channels
        self.register_buffer("pixels", torch.zeros(KEPT, side * side * channels, dtype=torch.uint8))
        self.register_buffer("boxes", torch.zeros(KEPT, MOST_OBJECTS, 4))
        self.register_buffer("labels", torch.full((KEPT, MOST_OBJECTS), PADDING))
        self.register_buffer("hardness", torch.zeros(KEPT))
        self.register_buffer("weight", torch.ones(KEPT))

    def forward(self, images: Tensor, targets: Targets, progress: float) -> dict[str, Tensor]:
        squares = list(map(_example, images, *targets))
        repeated = self._lay_over(squares)
        if repeated:
            batch = collate(squares)
            images = batch.images.to(images.device)
            targets = Targets(*(part.to(images.device) for part in batch.targets))
        prediction, losses = self.network.prediction_and_loss(images, targets)
        if progress >= START:
            self._mine(prediction, targets, squares, repeated)
        return losses

    def _lay_over(self, squares: list[Example]) -> dict[Block, float]:
        """Lay kept crops over the squares, and give the weight of each by the block that it covers."""
        across = range(len(squares[0].pixels) // self.side)
        count = min(self.count, int(self.hardness.count_nonzero()) // 4)
        blocks = list(islice(product(range(len(squares)), across, across), count))
        rows = torch.multinomial(self.hardness.square(), len(blocks)).tolist() if blocks else []
        for (square, down, along), row in zip(blocks, rows, strict=True):
            pixels = self.pixels[row].view(self.side, self.side, -1)
            kept = _example(pixels, self.boxes[row], self.labels[row])
            kept = kept.flipped(self.flips[int(torch.randint(len(self.flips), ()))])
            squares[square] = _covered(squares[square], kept, along * self.side, down * self.side)
        self.hardness[rows] = 0
        return dict(zip(blocks, (FADING * self.weight[rows]).tolist(), strict=True))

    def _mine(
        self, prediction: Prediction, targets: Targets, squares: list[Example], repeated: dict[Block, float]
    ) -> None:
        scores = false_alarms(prediction, targets).cpu().numpy()
        centres = prediction.cells[:, :2].cpu().numpy()
        loud, seen = np.argwhere(scores >= LEAST_SCORE), set()
        for square, cell in loud[np.argsort(-scores[*loud.T], kind="stable")].tolist():
            along, down = (centres[cell] // self.side).astype(int).tolist()
            if (block := (square, down, along)) in seen:
                continue
            seen.add(block)
            weight = repeated.get(block, 1.0)
            hardness = float(scores[square, cell]) * weight
            if hardness >= LEAST_SCORE and hardness > self.hardness.min():
                corner = self.side * np.array([along, down])
                if block not in repeated:
                    corner = (centres[cell] - self.side / 2).astype(int)
                corner = corner.clip(0, len(squares[square].pixels) - self.side)
                crop = cut(squares[square], corner, np.full(2, self.side), (self.side, self.side))
                self._keep(crop, hardness, weight)

    def _keep(self, crop: Example, hardness: float, weight: float) -> None:
        if (objects := len(crop.labels)) <= MOST_OBJECTS:
            row = self.hardness.argmin()
            self.pixels[row] = torch.from_numpy(crop.pixels).flatten()
            self.hardness[row], self.weight[row], self.labels[row] = hardness, weight, PADDING
            self.boxes[row, :objects] = torch.from_numpy(crop.boxes)
            self.labels[row, :objects] = torch.from_numpy(crop.labels)


def _covered(square: Example, crop: Example, left: int, top: int) -> Example:
    side, pixels = len(crop.pixels), square.pixels.copy()
    pixels[top : top + side, left : left + side] = crop.pixels
    block = np.array([[left, top, left + side, top + side]])
    hidden = intersections(square.boxes, block)[:, 0] / areas(square.boxes).clip(min=1e-9)
    labels = np.where(hidden > MOST_HIDDEN, np.minimum(square.labels, IGNORED), square.labels)
    showing = hidden < 1 - MOST_HIDDEN
    boxes = np.concatenate([square.boxes[showing], crop.boxes + block[:, [0, 1, 0, 1]]])
    return Example(pixels, boxes, np.concatenate([labels[showing], crop.labels]), square.name)


def _example(pixels: Tensor, boxes: Tensor, labels: Tensor) -> Example:
    real = labels != PADDING
    return Example(pixels.cpu().numpy(), boxes[real].cpu().numpy(), labels[real].cpu().numpy(), "")
