"""What training, export and explanation need of a network.

B: images in a batch. G: objects in the fullest image, possibly 0. N: candidate boxes. C: classes.
Boxes are (left, top, right, bottom) in pixels of the network's input.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from torch import Tensor, nn

PADDING = -1  # a label that fills a row which has no object
IGNORED = -2  # a label for a region that is neither an object to learn nor background
UNLABELLED = -3  # less a class's number: a region that may hold that class, and is background for the others


class Targets(NamedTuple):
    boxes: Tensor  # (B, G, 4)
    labels: Tensor  # (B, G)

    def of(self, image: int) -> tuple[Tensor, Tensor]:
        """The boxes and labels of one image's real objects."""
        real = self.labels[image] >= 0
        return self.boxes[image][real], self.labels[image][real]


class Level(NamedTuple):
    """One level of a network's pyramid, for one image."""

    name: str
    source: Tensor  # (channels, height, width) before fusion
    fused: Tensor | None  # after it, where this level is fused
    weights: Tensor  # of the convolution that makes the source
    boxes: Tensor  # (N, 4) the candidates of this level alone
    scores: Tensor  # (N, C)


class Network(nn.Module, ABC):
    """A detector that reads (B, H, W, 3) uint8 RGB images, or (B, H, W, 6) with their references."""

    backbone: nn.Module  # the part that starts from ImageNet
    architecture: dict[str, Any]  # what `build_model` needs to build it again

    @property
    def input_channels(self) -> int:
        return 6 if self.architecture.get("paired") else 3

    @property
    def box_offset(self) -> Tensor | None:
        """What `candidates` adds to its boxes, across and down, if that can be set. The loss ignores it."""
        return None

    @abstractmethod
    def loss(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        """The named parts of the loss, already weighted."""

    @abstractmethod
    def candidates(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Decoded boxes (1, N, 4) and class scores (1, N, C), before suppression. This is exported."""

    @abstractmethod
    def levels(self, image: Tensor) -> list[Level]:
        """What each level sees and finds in a batch of one image, finest first."""

    @abstractmethod
    def class_weights(self) -> dict[str, Tensor]:
        """A view of each parameter that depends on the classes, with one row for each.

        A background row, if there is one, comes first.
        """
