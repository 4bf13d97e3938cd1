"""Faster R-CNN on VGG-16, or on ResNet-18 for a CPU. It reads one image at a time, of any size."""

from collections.abc import Sequence
from pathlib import Path

import torch
from timm.utils import freeze
from torch import Tensor, nn

from partsight.models.faster_rcnn.anchors import BASELINE_SCALES, STRIDE
from partsight.models.faster_rcnn.proposals import (
    TEST_COUNTS,
    TRAINING_COUNTS,
    ProposalNetwork,
    proposal_loss,
)
from partsight.models.faster_rcnn.regions import SAMPLED_REGIONS, RegionHead, region_loss, sample_regions
from partsight.models.layers.backbone import VGG16, Backbone, Normalise
from partsight.models.layers.box_coder import VARIANCES, decode
from partsight.models.layers.crowds import crowds_of
from partsight.models.layers.vgg import CONV3_1, CONV5_3, is_vgg, load_vgg16
from partsight.models.network import Level, Network, Targets


class VggTrunk(nn.Module):
    names = ("conv5_3",)

    def __init__(self, layers: nn.Sequential) -> None:
        super().__init__()
        self.normalise, self.layers = Normalise(VGG16), layers
        layers[:CONV3_1].requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.layers(self.normalise(images))]

    def source_weights(self) -> list[Tensor]:
        return [self.layers.get_parameter(f"{CONV5_3}.weight")]


class FasterRcnn(Network):
    backbone: VggTrunk | Backbone

    def __init__(self, backbone: VggTrunk | Backbone, proposer: ProposalNetwork, head: RegionHead) -> None:
        super().__init__()
        self.backbone, self.proposer, self.head = backbone, proposer, head

    def proposals(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The trunk's map, and the regions that the head will be shown."""
        (features,) = self.backbone(image)
        return features, self.proposer.propose(self.proposer(features, image), TEST_COUNTS)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The proposed regions, with the head's logits and offsets for each."""
        features, regions = self.proposals(image)
        logits, offsets = self.head(features, regions)
        return regions, logits, offsets

    def loss(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        """All four losses of approximate joint training, as a mean over the images."""
        losses: dict[str, Tensor] = {}
        for index, image in enumerate(images.split(1)):
            (objects, labels), crowds = targets.of(index), crowds_of(targets, index)
            (features,) = self.backbone(image)
            objectness = self.proposer(features, image)
            proposals = self.proposer.propose(objectness, TRAINING_COUNTS)
            parts = proposal_loss(objectness, objects, crowds)
            parts |= self.head_loss(features, proposals, objects, labels, crowds)
            losses = {name: losses.get(name, 0) + part / len(images) for name, part in parts.items()}
        return losses

    def head_loss(
        self,
        features: Tensor,
        proposals: Tensor,
        objects: Tensor,
        labels: Tensor,
        crowds: Tensor,
        count: int = SAMPLED_REGIONS,
    ) -> dict[str, Tensor]:
        regions, outputs, wanted = sample_regions(proposals, objects, labels, crowds, count)
        logits, offsets = self.head(features, regions)
        return region_loss(logits, offsets, outputs, wanted)

    def candidates(self, image: Tensor) -> tuple[Tensor, Tensor]:
        regions, logits, offsets = self(image)
        boxes = decode(offsets[:, 1:], regions[:, None], VARIANCES)
        # Each class has its own box for a region, so each pair is a candidate that scores for one class.
        classes = self.head.scores.out_features - 1
        scores = logits.softmax(dim=1)[:, 1:, None] * torch.eye(classes, device=logits.device)
        return boxes.reshape(1, -1, 4), scores.reshape(1, -1, classes)

    def levels(self, image: Tensor) -> list[Level]:
        (features,), (weights,) = self.backbone(image), self.backbone.source_weights()
        boxes, scores = self.candidates(image)
        return [Level(self.backbone.names[0], features[0], None, weights, boxes[0], scores[0])]

    def class_weights(self) -> dict[str, Tensor]:
        boxes = self.head.boxes.state_dict(prefix="head.boxes.")
        by_class = {name: weights.unflatten(0, (-1, 4)) for name, weights in boxes.items()}
        return by_class | self.head.scores.state_dict(prefix="head.scores.")


def build_faster_rcnn(
    num_classes: int,
    *,
    pretrained: bool | Path,
    backbone: str = VGG16,
    anchor_scales: Sequence[float] = BASELINE_SCALES,
    least_side: float = 16,
    frozen_stride: int = 0,
) -> Network:
    """`anchor_scales` and a proposal's `least_side` are in pixels of the resized frame.

    A ResNet's layers up to `frozen_stride` do not learn. VGG-16's first two blocks never do.
    """
    trunk: VggTrunk | Backbone
    if is_vgg(backbone):
        layers, hidden = load_vgg16(pretrained)
        trunk, channels = VggTrunk(layers), 512
        head = RegionHead(channels, 4096, num_classes, dropout=0.5)
        if hidden is not None:
            head.fc6.load_state_dict({"weight": hidden.fc6_weight.flatten(1), "bias": hidden.fc6_bias})
            head.fc7.load_state_dict({"weight": hidden.fc7_weight.flatten(1), "bias": hidden.fc7_bias})
    else:
        trunk = Backbone(backbone, (STRIDE,), pretrained=pretrained, frozen_stride=frozen_stride)
        channels = 256
        # One image is too small a batch for batch norm.
        freeze(trunk, [name for name, layer in trunk.named_modules() if isinstance(layer, nn.BatchNorm2d)])
        head = RegionHead(channels, 1024, num_classes, dropout=0)
    network = FasterRcnn(trunk, ProposalNetwork(channels, anchor_scales, least_side), head)
    network.architecture = {
        "backbone": backbone,
        "anchor_scales": list(anchor_scales),
        "least_side": least_side,
    } | ({"frozen_stride": frozen_stride} if frozen_stride else {})
    return network
