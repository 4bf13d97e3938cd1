"""A picture with its labels, and batches of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from partsight.images.flips import Flip
from partsight.models.network import PADDING, Targets


class Example(NamedTuple):
    pixels: np.ndarray  # (H, W, 3) uint8, or (H, W, 6) with the reference
    boxes: np.ndarray  # (G, 4)
    labels: np.ndarray  # (G,)
    name: str  # of the photograph that it comes from

    def flipped(self, flip: Flip) -> "Example":
        boxes = flip.boxes(self.boxes, self.pixels.shape[1::-1])
        return self._replace(pixels=np.ascontiguousarray(flip.image(self.pixels)), boxes=boxes)


class Batch(NamedTuple):
    images: torch.Tensor  # (B, H, W, 3) uint8
    targets: Targets
    names: list[str]


def collate(examples: Sequence[Example]) -> Batch:
    """Stack examples of one size."""
    most = max(len(example.labels) for example in examples)
    boxes = np.zeros((len(examples), most, 4), np.float32)
    labels = np.full((len(examples), most), PADDING, np.int64)
    for row, example in enumerate(examples):
        boxes[row, : len(example.labels)] = example.boxes
        labels[row, : len(example.labels)] = example.labels
    return Batch(
        images=torch.from_numpy(np.stack([example.pixels for example in examples])),
        targets=Targets(torch.from_numpy(boxes), torch.from_numpy(labels)),
        names=[example.name for example in examples],
    )


def in_epochs(images: int, seed: int, start: int, count: int) -> list[int]:
    """`count` places from `start` on in an endless run of shuffles, each of which has every image once."""
    epochs = range(start // images, (start + count - 1) // images + 1)
    order = np.concatenate([np.random.default_rng([seed, epoch, 1]).permutation(images) for epoch in epochs])
    return order[start % images :][:count].tolist()
