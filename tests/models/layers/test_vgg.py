import math

import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.testing import assert_close

from partsight.errors import ModelError
from partsight.models import build_model
from partsight.models.layers import vgg
from partsight.models.layers.backbone import VGG16, Normalise
from partsight.models.ssd.trunk import VggSources

PLACES = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
WIDTHS = (3, 64, 64, 128, 128, 256, 256, 256, *[512] * 6)


def numbered(*shape):
    """Values that change along every axis, held in very little memory."""
    strides = (1, 3, 7, 11)[: len(shape)]
    return torch.rand(11 * sum(shape)).as_strided(shape, strides)


@pytest.fixture
def imagenet(monkeypatch):
    shapes = {f"features.{place}": (WIDTHS[i + 1], WIDTHS[i], 3, 3) for i, place in enumerate(PLACES)}
    shapes |= {"pre_logits.fc1": (4096, 512, 7, 7), "pre_logits.fc2": (4096, 4096, 1, 1)}
    weights = {f"{name}.weight": numbered(*shape) for name, shape in shapes.items()}
    weights |= {f"{name}.bias": numbered(shape[0]) for name, shape in shapes.items()}
    monkeypatch.setattr(vgg, "load_state_dict", lambda _, weights_only: weights)
    return weights


def convolutions(module):
    return [layer for layer in module.modules() if isinstance(layer, nn.Conv2d)]


def test_ssd_takes_the_convolutions_whole_and_fc6_and_fc7_subsampled(imagenet, tmp_path):
    *layers, fc6, fc7 = convolutions(VggSources(tmp_path / "weights"))
    for layer, place in zip(layers, PLACES, strict=True):
        assert layer.weight.equal(imagenet[f"features.{place}.weight"])
        assert layer.bias.equal(imagenet[f"features.{place}.bias"])
    fourth = list(range(0, 4096, 4))
    for row, column in (0, 0), (1, 2), (2, 1):
        whole = imagenet["pre_logits.fc1.weight"][:, :, (0, 3, 6)[row], (0, 3, 6)[column]]
        assert fc6.weight[:, :, row, column].equal(whole[fourth])
    assert fc7.weight.equal(imagenet["pre_logits.fc2.weight"][fourth][:, fourth])
    assert fc6.bias.equal(imagenet["pre_logits.fc1.bias"][fourth])
    assert fc7.bias.equal(imagenet["pre_logits.fc2.bias"][fourth])
    assert (fc6.dilation, fc6.padding) == ((6, 6), (6, 6))


def test_faster_rcnn_takes_fc6_and_fc7_whole(imagenet, tmp_path):
    head = build_model("faster-rcnn", 1, pretrained=tmp_path / "weights").head
    for layer, name, shape in (head.fc6, "fc1", (512, 7, 7)), (head.fc7, "fc2", (4096, 1, 1)):
        assert layer.weight.shape == (4096, math.prod(shape))
        assert layer.weight[4001].view(shape).equal(imagenet[f"pre_logits.{name}.weight"][4001])
        assert layer.bias.equal(imagenet[f"pre_logits.{name}.bias"])


def test_input_is_normalised_as_imagenet_was():
    wanted = [(1 - 0.485) / 0.229, (0 - 0.456) / 0.224, (0.2 - 0.406) / 0.225]
    pixel = torch.tensor([[[[255, 0, 51]]]], dtype=torch.uint8)
    assert_close(Normalise(VGG16)(pixel).flatten(), torch.tensor(wanted))


def test_foreign_weights_are_refused_by_name(tmp_path):
    save_file({"conv1.weight": torch.zeros(1)}, tmp_path / "other.safetensors")
    with torch.device("meta"), pytest.raises(ModelError, match=r"other\.safetensors cannot be read as"):
        vgg.load_vgg16(tmp_path / "other.safetensors")
