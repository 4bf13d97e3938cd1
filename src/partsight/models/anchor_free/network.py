"""The default detector. It is fully convolutional, so it trains on crops and runs on whole frames."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from torch import Tensor

from partsight.models.anchor_free.head import Head, Prediction
from partsight.models.anchor_free.loss import detection_loss
from partsight.models.anchor_free.refiner import Refiner
from partsight.models.layers.backbone import Backbone
from partsight.models.layers.neck import FusionNeck
from partsight.models.layers.pruning import (
    SHRINKING,
    fold_batch_norms,
    inner_groups,
    prune_channels,
    stage_groups,
    textures,
)
from partsight.models.network import Level, Network, Targets


class AnchorFreeDetector(Network):
    backbone: Backbone

    def __init__(
        self, backbone: Backbone, num_classes: int, strides: Sequence[int], width: int, light: bool
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.neck = FusionNeck(
            backbone.channels, width, [width] * len(strides), batch_norm=True, concatenate=not light
        )
        self.head = Head(width, num_classes, strides, shared=light)
        self.refiner: Refiner | None = None

    @property
    def box_offset(self) -> Tensor | None:
        return self.refiner.offset if self.refiner else None

    def forward(self, images: Tensor) -> tuple[Prediction, list[Tensor]]:
        """The first stage, and the maps that the second reads, if there is one."""
        maps = self.backbone.all_maps(images)
        fused = self.neck(maps[-len(self.head.levels) :])
        return self.head(fused), [maps[0], fused[0]]

    def loss(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        return self.prediction_and_loss(images, targets)[1]

    def prediction_and_loss(self, images: Tensor, targets: Targets) -> tuple[Prediction, dict[str, Tensor]]:
        prediction, maps = self(images)
        refine = partial(self.refiner, maps) if self.refiner else None
        return prediction, detection_loss(prediction, targets, refine)

    def candidates(self, image: Tensor) -> tuple[Tensor, Tensor]:
        prediction, maps = self(image)
        if not self.refiner:
            return prediction.boxes, prediction.logits.sigmoid()
        boxes, scores = self.refiner.refine(maps, prediction.boxes.squeeze(0), prediction.logits.squeeze(0))
        return boxes[None], scores[None]

    def levels(self, image: Tensor) -> list[Level]:
        sources = self.backbone(image)
        fused, weights = self.neck(sources), self.backbone.source_weights()
        counts = [each[0, 0].numel() for each in fused]
        boxes, scores = (part[0].split(counts) for part in self.candidates(image))
        return [
            Level(name, sources[level][0], fused[level][0], weights[level], boxes[level], scores[level])
            for level, name in enumerate(self.backbone.names)
        ]

    def class_weights(self) -> dict[str, Tensor]:
        return {name: weights for name, weights in self.state_dict().items() if ".classes." in name}


def build_anchor_free(
    num_classes: int,
    *,
    pretrained: bool | Path,
    backbone: str,
    strides: Sequence[int] = (8, 16),
    width: int = 64,
    frozen_stride: int = 0,
    light: bool = False,
    pruned: bool = False,
    slim: bool = False,
    paired: bool = False,
    refined: bool = False,
    crops: Sequence[Tensor] = (),
) -> Network:
    """A `light` network has no concatenation in its neck, and one branch in its head.

    A `pruned` ResNet keeps the half of its channels that batches of `crops` need most. `slim` is the shape of
    the weights of releases 0.2 and 0.3, which halved only the channels inside each block.
    A `paired` network reads each piece with its reference, as six channels.
    A `refined` one has a second stage.
    """
    cut = Backbone(
        backbone, strides, pretrained=pretrained, frozen_stride=frozen_stride, paired=paired, fine=refined
    )
    network = AnchorFreeDetector(cut, num_classes, strides, width, light)
    if pruned:
        _prune(network, crops or ([textures().repeat(1, 1, 1, 1 + paired)] if pretrained else []))
    elif slim:
        prune_channels(inner_groups(cut.stages))
    if refined:
        fine = cut.stages.feature_info.channels()[0] // (SHRINKING if pruned else 1)
        network.refiner = Refiner([fine, width], strides[0], num_classes)
    switches = {"light": light, "pruned": pruned, "slim": slim, "paired": paired, "refined": refined}
    network.architecture = {
        "backbone": backbone,
        "strides": list(strides),
        "width": width,
        "frozen_stride": frozen_stride,
    } | {name: True for name, on in switches.items() if on}
    return network


def _prune(network: AnchorFreeDetector, crops: Sequence[Tensor]) -> None:
    resnet, laterals = network.backbone.stages, [next(each.children()) for each in network.neck.laterals]
    fold_batch_norms(resnet)
    groups = [*stage_groups(resnet, laterals), *inner_groups(resnet)]
    prune_channels(groups, (lambda: list(map(network.eval(), crops))) if crops else None)
    network.train()
