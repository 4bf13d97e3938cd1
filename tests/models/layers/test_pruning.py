import copy

import pytest
import torch

from partsight.models import build_model
from partsight.models.layers.backbone import RESNET18, Backbone
from partsight.models.layers.pruning import choose_channels, prune_channels


def output_error(values, effects, kept):
    predicted = values[:, kept] @ torch.linalg.lstsq(values[:, kept], values).solution
    return float(((values - predicted) @ effects).square().sum())


@pytest.mark.parametrize("seed", range(5))
def test_each_channel_chosen_is_the_one_that_plain_least_squares_finds_best(seed):
    torch.manual_seed(seed)
    values = (torch.randn(200, 10) @ torch.randn(10, 10)).relu().double()
    effects, wanted = (torch.randn(10, 7) * torch.rand(10, 1)).double(), []
    for _ in range(5):
        others = [channel for channel in range(10) if channel not in wanted]
        wanted.append(min(others, key=lambda channel: output_error(values, effects, [*wanted, channel])))
    assert choose_channels(values.T @ values, effects, 5) == wanted


@torch.no_grad()
def test_channels_that_repeat_others_go_without_changing_the_maps():
    torch.manual_seed(0)
    whole = Backbone(RESNET18, [8, 16], pretrained=False).eval()
    for block in (*whole.stages.layer1, *whole.stages.layer2, *whole.stages.layer3):
        block.bn2.weight.uniform_(0.5, 1.5)
        for values in block.bn1.weight, block.bn1.running_var:
            values.uniform_(0.5, 2)
        block.bn1.running_mean.normal_(0, 0.1)
        block.bn1.running_mean[1::2] = 2 * block.bn1.running_mean[::2]
        block.conv1.weight[1::2] = 2 * block.conv1.weight[::2]
    seen, unseen = torch.randint(256, (2, 4, 96, 96, 3), dtype=torch.uint8)
    pruned = copy.deepcopy(whole)
    prune_channels(pruned, [seen])
    assert pruned.stages.layer3[1].conv2.weight.shape == (256, 128, 3, 3)
    for before, after in zip(whole(unseen), pruned(unseen), strict=True):
        assert (after - before).norm() < 0.03 * before.norm()


@torch.no_grad()
def test_channels_that_feed_only_silenced_outputs_go():
    torch.manual_seed(0)
    backbone = Backbone(RESNET18, [8], pretrained=False).eval()
    block = backbone.stages.layer1[0]
    block.conv2.weight[0, :32], block.conv2.weight[1:, 32:], block.bn2.weight[0] = 0, 0, 1
    block.bn1.running_var += torch.arange(64) / 64  # by which the channels are told apart
    prune_channels(backbone, [torch.randint(256, (4, 96, 96, 3), dtype=torch.uint8)])
    assert (block.bn1.running_var >= 1.5).sum() >= 28


@pytest.mark.parametrize("level", [0, 255])
def test_a_pruned_network_is_rebuilt_from_its_architecture_even_after_blank_crops(level):
    crops = [torch.full((2, 64, 64, 3), level, dtype=torch.uint8)]
    network = build_model("default", 1, pretrained=False, frozen_stride=4, slim=True, crops=crops)
    assert all(weights.isfinite().all() for weights in network.parameters())
    assert not network.backbone.stages.layer1[0].conv1.weight.requires_grad
    build_model("default", 1, pretrained=False, **network.architecture).load_state_dict(network.state_dict())
