"""The second stage, which corrects each likely box and its scores from the features under that box.

A cell at an object's centre sees the edges only coarsely. Like BorderDet (Qiu et al. 2020), this looks at
the edges themselves: in the neck's finest map, and in the backbone's map of stride 4.

K: boxes. C: classes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from partsight.models.layers.backbone import FINE_STRIDE

HIDDEN = 128
FINE_POINTS, COARSE_POINTS = 7, 4  # along each side of a box
REMAINDER_GAIN = 4
TYPICAL_SIDE = 32  # px
# The share of the first stage's logits that a second opinion starts from.
PRIOR_WEIGHT = 0.5
LEAST_SCORE = 0.05  # a cell with less is left as it is


class Refiner(nn.Module):
    offset: Tensor  # see `Network.box_offset`

    def __init__(self, channels: Sequence[int], stride: int, num_classes: int) -> None:
        """`channels` are those of the fine map and of the neck's, which has this `stride`."""
        super().__init__()
        self.register_buffer("offset", torch.zeros(2))
        self.fine = Pooling(channels[0], FINE_STRIDE, FINE_POINTS)
        self.coarse = Pooling(channels[1], stride, COARSE_POINTS)
        self.size = nn.Linear(2, HIDDEN, bias=False)
        self.norm = nn.BatchNorm1d(HIDDEN)
        self.boxes, self.classes = nn.Linear(HIDDEN, 4), nn.Linear(HIDDEN, num_classes)
        for weights in (*self.boxes.parameters(), *self.classes.parameters()):
            nn.init.zeros_(weights)

    def forward(
        self, maps: Sequence[Tensor], images: Tensor, boxes: Tensor, logits: Tensor
    ) -> tuple[Tensor, Tensor]:
        """New (K, 4) boxes and (K, C) logits. `images` says which of the batch each box is in."""
        sides = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)
        summed = self.fine(maps[0], images, boxes) + self.coarse(maps[1], images, boxes)
        hidden = self.norm(summed + self.size((sides / TYPICAL_SIDE).log())).relu()
        # A large box errs by more pixels, but by a smaller share of itself.
        moves = self.boxes(hidden).float() * sides.sqrt().repeat(1, 2) / 2
        return boxes + moves, self.classes(hidden).float() + PRIOR_WEIGHT * logits

    def refine(self, maps: Sequence[Tensor], boxes: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """One image's (N, 4) boxes and (N, C) scores. A score is the geometric mean of the two stages'."""
        scores = logits.sigmoid()
        rows = (scores.amax(dim=1) >= LEAST_SCORE).nonzero()[:, 0]
        some = functional.pad(rows, (0, 1))  # ONNX cannot reshape a tensor without rows
        better, second = (each[:-1] for each in self(maps, torch.zeros_like(some), boxes[some], logits[some]))
        return (
            boxes.index_put((rows,), better + self.offset.repeat(2)),
            scores.index_put((rows,), (scores[rows] * second.sigmoid()).sqrt()),
        )


class Pooling(nn.Module):
    """A linear layer on a grid of the cells under each box.

    Interpolating between cells would take five times as long. So the nearest are taken, and the layer is told
    how far each edge lies from its own.
    """

    steps: Tensor

    def __init__(self, channels: int, stride: int, points: int) -> None:
        super().__init__()
        self.stride = stride
        self.register_buffer("steps", torch.linspace(0, 1, points), persistent=False)
        self.cells = nn.Linear(channels * points**2, HIDDEN, bias=False)
        self.remainders = nn.Linear(4, HIDDEN, bias=False)

    def forward(self, features: Tensor, images: Tensor, boxes: Tensor) -> Tensor:
        _, channels, height, width = features.shape
        edges = (boxes - 0.5) / self.stride
        left, top, right, bottom = edges.split(1, dim=1)
        columns = (left + (right - left) * self.steps).round().long().clamp(min=0).clamp(max=width - 1)
        rows = (top + (bottom - top) * self.steps).round().long().clamp(min=0).clamp(max=height - 1)
        cells = ((images[:, None] * height + rows) * width)[:, :, None] + columns[:, None]
        under = functional.embedding(cells, features.permute(0, 2, 3, 1).reshape(-1, channels))
        return self.cells(under.flatten(1)) + self.remainders(REMAINDER_GAIN * (edges - edges.round()))
