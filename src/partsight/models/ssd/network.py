"""SSD300 and FPEF-SSD. With the neck, the boxes, heads and loss are unchanged."""

from pathlib import Path

import torch
from torch import Tensor, nn

from partsight.models.layers.backbone import VGG16, Backbone
from partsight.models.layers.box_coder import VARIANCES, decode
from partsight.models.layers.grid import by_box
from partsight.models.layers.neck import FusionNeck
from partsight.models.layers.vgg import is_vgg
from partsight.models.network import Level, Network, Targets
from partsight.models.ssd.default_boxes import MAPS, default_boxes
from partsight.models.ssd.loss import multibox_loss
from partsight.models.ssd.trunk import EXTRA_BLOCKS, VggSources, extra_block, initialise, last_weights

NECK_WIDTH = 256
FUSED_CHANNELS = (512, 1024, 512, 256, 256)  # the sixth map passes through and feeds nothing


class Ssd(Network):
    backbone: VggSources | Backbone
    defaults: Tensor

    def __init__(
        self, backbone: VggSources | Backbone, num_classes: int, *, upsample: str | None, narrowing: int = 1
    ) -> None:
        super().__init__()
        self.backbone, self.outputs = backbone, num_classes + 1
        self.extras, self.names, channels = nn.ModuleList(), list(backbone.names), list(backbone.channels)
        for name, block in list(EXTRA_BLOCKS.items())[len(channels) - len(MAPS) :]:
            self.extras.append(extra_block(channels[-1], *block))
            self.names.append(name)
            channels.append(block[1])

        self.neck = None
        if upsample:
            fused = [width // narrowing for width in FUSED_CHANNELS]
            self.neck = FusionNeck(
                channels[:-1], NECK_WIDTH // narrowing, fused, batch_norm=False, upsample=upsample
            )
            channels[:-1] = fused

        def heads(values: int) -> nn.ModuleList:
            pairs = zip(channels, MAPS, strict=True)
            return nn.ModuleList(
                nn.Conv2d(width, len(at.shapes) * values, 3, padding=1) for width, at in pairs
            )

        self.class_heads, self.box_heads = heads(self.outputs), heads(4)
        for part in filter(None, (self.extras, self.neck, self.class_heads, self.box_heads)):
            initialise(part)
        self.register_buffer("defaults", default_boxes(), persistent=False)

    def sources(self, images: Tensor) -> list[Tensor]:
        maps = self.backbone(images)
        for block in self.extras:
            maps.append(block(maps[-1]))
        return maps

    def fuse(self, sources: list[Tensor]) -> list[Tensor]:
        return [*self.neck(sources[:-1]), sources[-1]] if self.neck else sources

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (B, 8732, classes + 1) and offsets (B, 8732, 4)."""
        maps = self.fuse(self.sources(images))
        logits = [by_box(head(at), self.outputs) for head, at in zip(self.class_heads, maps, strict=True)]
        offsets = [by_box(head(at), 4) for head, at in zip(self.box_heads, maps, strict=True)]
        return torch.cat(logits, dim=1), torch.cat(offsets, dim=1)

    def loss(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        logits, offsets = self(images)
        return multibox_loss(logits, offsets, self.defaults, targets)

    def candidates(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logits, offsets = self(image)
        return decode(offsets, self.defaults, VARIANCES), logits.softmax(dim=2)[..., 1:]

    def levels(self, image: Tensor) -> list[Level]:
        sources = self.sources(image)
        weights = [*self.backbone.source_weights(), *map(last_weights, self.extras)]
        counts = [at.cells**2 * len(at.shapes) for at in MAPS]
        boxes, scores = (part[0].split(counts) for part in self.candidates(image))
        return [
            Level(name, source[0], None if fused is source else fused[0], *rest)
            for name, source, fused, *rest in zip(
                self.names, sources, self.fuse(sources), weights, boxes, scores, strict=True
            )
        ]

    def class_weights(self) -> dict[str, Tensor]:
        return {
            name: weights.unflatten(0, (-1, self.outputs)).transpose(0, 1)
            for name, weights in self.class_heads.state_dict(prefix="class_heads.").items()
        }


def build_ssd(
    num_classes: int, *, pretrained: bool | Path, backbone: str = VGG16, upsample: str | None = None
) -> Network:
    """SSD300, or FPEF-SSD if there is an upsampler for its neck."""
    if is_vgg(backbone):
        network = Ssd(VggSources(pretrained), num_classes, upsample=upsample)
    else:
        resnet = Backbone(backbone, (8, 16, 32), pretrained=pretrained)
        network = Ssd(resnet, num_classes, upsample=upsample, narrowing=2)
    network.architecture = {"backbone": backbone, "upsample": upsample}
    return network
