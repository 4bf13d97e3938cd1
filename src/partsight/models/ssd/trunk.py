"""SSD300's first source maps from VGG-16, and the extra layers that make the rest."""

from pathlib import Path

import torch
from torch import Tensor, nn

from partsight.models.layers.backbone import VGG16, Normalise
from partsight.models.layers.vgg import CONV4_3, POOL3, load_vgg16

L2_SCALE = 20.0

# For conv6 to conv9: the channels of the 1x1 and of the 3x3, and the 3x3's stride and padding.
EXTRA_BLOCKS = {
    "conv6_2": (256, 512, 2, 1),
    "conv7_2": (128, 256, 2, 1),
    "conv8_2": (128, 256, 1, 0),
    "conv9_2": (128, 256, 1, 0),
}


def initialise(module: nn.Module) -> None:
    """Xavier uniform weights and zero biases, for every convolution in a new part."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)


class L2Norm(nn.Module):
    """Brings conv4_3, whose values are far larger than the other sources', to a learned length."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((channels,), L2_SCALE))

    def forward(self, features: Tensor) -> Tensor:
        features = features.float()
        return features / (features.norm(dim=1, keepdim=True) + 1e-10) * self.scale.view(-1, 1, 1)


class VggSources(nn.Module):
    """S1 (conv4_3, after its L2 norm) and S2 (fc7)."""

    channels = (512, 1024)
    names = ("conv4_3", "fc7")

    def __init__(self, pretrained: bool | Path) -> None:
        super().__init__()
        layers, hidden = load_vgg16(pretrained)
        layers[POOL3] = nn.MaxPool2d(2, ceil_mode=True)  # 75 becomes 38
        fc6, fc7 = nn.Conv2d(512, 1024, 3, padding=6, dilation=6), nn.Conv2d(1024, 1024, 1)
        if hidden is None:
            initialise(nn.ModuleList([fc6, fc7]))
        else:  # subsampled, as in DeepLab
            fc6.load_state_dict({"weight": hidden.fc6_weight[::4, :, ::3, ::3], "bias": hidden.fc6_bias[::4]})
            fc7.load_state_dict({"weight": hidden.fc7_weight[::4, ::4], "bias": hidden.fc7_bias[::4]})
        self.normalise = Normalise(VGG16)
        self.to_conv4_3 = nn.Sequential(*layers[: CONV4_3 + 2])
        self.l2_norm = L2Norm(512)
        pool5 = nn.MaxPool2d(3, stride=1, padding=1)
        self.to_fc7 = nn.Sequential(*layers[CONV4_3 + 2 :], pool5, fc6, nn.ReLU(True), fc7, nn.ReLU(True))

    def forward(self, images: Tensor) -> list[Tensor]:
        conv4_3 = self.to_conv4_3(self.normalise(images))
        return [self.l2_norm(conv4_3), self.to_fc7(conv4_3)]

    def source_weights(self) -> list[Tensor]:
        return [last_weights(self.to_conv4_3), last_weights(self.to_fc7)]


def extra_block(inputs: int, squeezed: int, outputs: int, stride: int, padding: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, squeezed, 1),
        nn.ReLU(True),
        nn.Conv2d(squeezed, outputs, 3, stride, padding),
        nn.ReLU(True),
    )


def last_weights(block: nn.Module) -> Tensor:
    return [layer.weight for layer in block.modules() if isinstance(layer, nn.Conv2d)][-1]
