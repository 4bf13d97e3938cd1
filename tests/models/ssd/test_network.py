import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from partsight.models import build_model
from partsight.models.ssd.trunk import L2Norm, VggSources
from tests.models.by_hand import noise, parameter_count

SIDES = (38, 19, 10, 5, 3, 1)
VGG_CHANNELS = (512, 1024, 512, 256, 256, 256)


def outline(name, **architecture):
    with torch.device("meta"):
        return build_model(name, 20, pretrained=False, **architecture)


def test_ssd300_has_the_papers_parameters():
    network = outline("ssd300")
    assert parameter_count(network.backbone) == 14_714_688 + 5_769_216 + 512
    assert parameter_count(network.extras) == 2_459_520
    assert parameter_count(network) == 26_285_486
    assert all(weights.requires_grad for weights in network.parameters())


@pytest.mark.parametrize("architecture", [{}, {"upsample": "bilinear"}])
def test_fpef_ssd_has_the_papers_parameters(architecture):
    network = outline("fpef-ssd300", **architecture)
    assert parameter_count(network.neck.laterals) == 656_640
    assert parameter_count(network.neck.fusions) == 11_799_040
    assert parameter_count(network) == 38_741_166


@pytest.mark.parametrize(
    ("backbone", "before", "after"),
    [
        ("vgg16", VGG_CHANNELS, VGG_CHANNELS),
        ("resnet18", (128, 256, 512, 256, 256, 256), (256, 512, 256, 128, 128, 256)),
    ],
)
def test_the_maps_run_from_38_to_1(backbone, before, after):
    network, image = outline("fpef-ssd300", backbone=backbone).eval(), noise(1, 300, 300).to("meta")
    sources = network.sources(image)
    for maps, channels in (sources, before), (network.fuse(sources), after):
        assert [each.shape[1:] for each in maps] == list(zip(channels, SIDES, SIDES, strict=True))
    assert [part.shape for part in network(image)] == [(1, 8732, 21), (1, 8732, 4)]


@pytest.fixture(scope="module")
def light():
    torch.manual_seed(0)
    return build_model("fpef-ssd300", 2, pretrained=False, backbone="resnet18")


@torch.no_grad()
def test_the_sixth_map_passes_through_and_feeds_nothing(light):
    shapes = zip((128, 256, 512, 256, 256, 256), SIDES, SIDES, strict=True)
    sources = [torch.randn(1, *shape) for shape in shapes]
    fused, other = light.fuse(sources), light.fuse([*sources[:5], sources[5] + 1])
    assert fused[5].equal(sources[5])
    assert all(map(torch.equal, fused[:5], other[:5]))


def test_new_layers_start_xavier_uniform_without_bias(light):
    for name, layer in light.named_modules():
        if isinstance(layer, nn.Conv2d) and not name.startswith("backbone"):
            bound = math.sqrt(6 / (layer.in_channels + layer.out_channels) / math.prod(layer.kernel_size))
            assert layer.weight.abs().max().item() == pytest.approx(bound, rel=0.01)
            assert not layer.bias.any()


def test_l2_norm_brings_each_position_to_length_20_and_leaves_zeros():
    features = torch.tensor([[3.0, 0.0], [4.0, 0.0]]).view(1, 2, 1, 2).requires_grad_()
    normalised = L2Norm(2)(features)
    assert_close(normalised.view(2, 2), torch.tensor([[12.0, 0.0], [16.0, 0.0]]))
    normalised.sum().backward()
    assert features.grad.isfinite().all()


@torch.no_grad()
def test_s1_is_normalised_but_conv5_reads_it_as_it_was():
    trunk, image = VggSources(pretrained=False), noise(1, 32, 32)
    s1, s2 = trunk(image)
    assert_close(s1.norm(dim=1), torch.full((1, 4, 4), 20.0))
    assert_close(s2, trunk.to_fc7(trunk.to_conv4_3(trunk.normalise(image))))
