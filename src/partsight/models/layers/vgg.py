"""VGG-16 as the papers use it: the thirteen convolutions, and ImageNet's fc6 and fc7."""

from pathlib import Path
from typing import NamedTuple

from timm.models import load_state_dict
from torch import Tensor, nn
from torchvision.models.vgg import cfgs, make_layers

from partsight.errors import ModelError
from partsight.models.layers.backbone import RESNET18, VGG16, full_name, unfit_weights, weights_file

# Places in the list of layers, where each convolution is followed by its ReLU.
CONV3_1, POOL3, CONV4_3, CONV5_3 = 10, 16, 21, 28


class FullyConnected(NamedTuple):
    """ImageNet's two hidden layers, as the convolutions that they are."""

    fc6_weight: Tensor  # (4096, 512, 7, 7)
    fc6_bias: Tensor
    fc7_weight: Tensor  # (4096, 4096, 1, 1)
    fc7_bias: Tensor


def load_vgg16(pretrained: bool | Path) -> tuple[nn.Sequential, FullyConnected | None]:
    """conv1_1 to conv5_3 with their ReLUs and four pools, and fc6 and fc7 if there are weights."""
    layers = make_layers(cfgs["D"])[:-1]
    file = weights_file(VGG16, pretrained)
    if file is None:
        for layer in layers:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)  # torch's default dies away over thirteen layers
        return layers, None
    try:
        weights = load_state_dict(str(file), weights_only=True)
        layers.load_state_dict({name: weights[f"features.{name}"] for name in layers.state_dict()})
        names = (f"pre_logits.{layer}.{part}" for layer in ("fc1", "fc2") for part in ("weight", "bias"))
        return layers, FullyConnected(*(weights[name] for name in names))
    except Exception as error:  # each file type fails in its own way
        raise unfit_weights(file, VGG16) from error


def is_vgg(backbone: str) -> bool:
    """Tells the papers' backbone from its light variant, and refuses any other."""
    name = full_name(backbone)
    if name not in (VGG16, RESNET18):
        raise ModelError(f"The papers' models take --backbone vgg16 or resnet18, not {backbone}.")
    return name == VGG16
