"""The network that says how far a thumbnail lies from the training images."""

import copy

import torch
from torch import Tensor, nn

from partsight.runtime.frame_check import EVEN_GREY

NEIGHBOURS = 3
CONTRAST = 30  # grey levels, which a typical training image is stretched to
LEAST_CONTRAST = 0.5  # what rounding leaves in a plain picture


class Scene(nn.Module):
    """From an evened thumbnail to its distance from the nearest remembered ones, in a backbone's features."""

    spread: Tensor
    remembered: Tensor

    def __init__(self, backbone: nn.Module, training_images: Tensor) -> None:
        super().__init__()
        self.backbone = copy.deepcopy(backbone).eval()
        self.usual_contrast = float(_contrast(training_images).median())

    def features(self, images: Tensor) -> Tensor:
        # Unstretched, all faint scenes look alike to the backbone: a blood smear, a bare floor, the sky.
        # Half of an image's own difference in contrast stays, since that also tells scenes apart.
        gains = CONTRAST / (self.usual_contrast * _contrast(images)).sqrt()
        maps = self.backbone(EVEN_GREY + gains * (images.float() - EVEN_GREY))[:2][-1].flatten(2)
        return torch.cat([maps.mean(dim=2), maps.std(dim=2, correction=0)], dim=1)

    def remember(self, features: Tensor) -> None:
        deviations = features.std(dim=0, correction=0)
        # A feature that hardly varies must not count without bound.
        self.register_buffer("spread", deviations + 0.3 * deviations.mean() + 1e-6)
        self.register_buffer("remembered", features / self.spread)

    def distances(self, features: Tensor) -> Tensor:
        return (features[:, None] / self.spread - self.remembered).square().mean(dim=2).sqrt()

    def forward(self, image: Tensor) -> Tensor:
        return to_nearest(self.distances(self.features(image)))


def to_nearest(distances: Tensor) -> Tensor:
    return distances.topk(min(NEIGHBOURS, int(distances.shape[1])), dim=1, largest=False).values.mean(dim=1)


def _contrast(images: Tensor) -> Tensor:
    return (
        (images.float() - EVEN_GREY).square().mean(dim=(1, 2, 3), keepdim=True) + LEAST_CONTRAST**2
    ).sqrt()
