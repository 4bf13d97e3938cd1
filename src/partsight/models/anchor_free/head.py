"""One box and one score for each class at every cell of every level.

B: images. N: cells over all levels. C: classes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from partsight.models.layers.grid import by_box, cell_centres
from partsight.models.layers.neck import convolution

# About the share of cells that hold a rare small object. From higher up, the first steps learn only to push
# the background down, and objects then stay at this score for hundreds more.
PRIOR_SCORE = 0.0005
PRIOR_SIDE = 4  # in strides
MAX_LOG_SIDE = 6.0  # keeps exp finite


class Prediction(NamedTuple):
    logits: Tensor  # (B, N, C)
    boxes: Tensor  # (B, N, 4) in input pixels
    cells: Tensor  # (N, 3) the x and y of each cell's centre, and its stride


class LevelHead(nn.Module):
    def __init__(self, width: int, num_classes: int, stride: int, shared: bool) -> None:
        """If `shared`, the boxes are read from the classes' features."""
        super().__init__()
        self.stride = stride
        self.class_features = convolution(width, width, 3, batch_norm=True, relu=True)
        self.box_features = None if shared else convolution(width, width, 3, batch_norm=True, relu=True)
        self.classes = nn.Conv2d(width, num_classes, 1)
        self.boxes = nn.Conv2d(width, 4, 1)
        for layer, bias in (self.classes, math.log(PRIOR_SCORE / (1 - PRIOR_SCORE))), (self.boxes, 0.0):
            assert layer.bias is not None
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.constant_(layer.bias, bias)

    def forward(self, features: Tensor) -> Prediction:
        hidden = self.class_features(features)
        logits = by_box(self.classes(hidden), self.classes.out_channels)
        offsets = by_box(self.boxes(self.box_features(features) if self.box_features else hidden), 4)
        centres = cell_centres(features.shape[2], features.shape[3], self.stride, features.device)
        # Centre and size, not distances to four sides: a tiny object need not hold its cell's centre.
        middle = centres + self.stride * offsets[..., :2]
        half = self.stride * PRIOR_SIDE / 2 * offsets[..., 2:].clamp(max=MAX_LOG_SIDE).exp()
        cells = torch.cat([centres, torch.full_like(centres[:, :1], self.stride)], dim=1)
        return Prediction(logits, torch.cat([middle - half, middle + half], dim=2), cells)


class Head(nn.Module):
    def __init__(self, width: int, num_classes: int, strides: Sequence[int], shared: bool = False) -> None:
        super().__init__()
        self.levels = nn.ModuleList(LevelHead(width, num_classes, stride, shared) for stride in strides)

    def forward(self, maps: Sequence[Tensor]) -> Prediction:
        levels = [level(features) for level, features in zip(self.levels, maps, strict=True)]
        logits, boxes, cells = zip(*levels, strict=True)
        return Prediction(torch.cat(logits, dim=1), torch.cat(boxes, dim=1), torch.cat(cells))
