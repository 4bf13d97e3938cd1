import copy

import pytest
import torch
from torch import nn

from partsight.models import build_model
from partsight.models.anchor_free.network import _prune
from partsight.models.layers.backbone import RESNET18, Backbone
from partsight.models.layers.pruning import choose_channels, fold_batch_norms


def output_error(values, effects, kept):
    predicted = values[:, kept] @ torch.linalg.lstsq(values[:, kept], values).solution
    return float(((values - predicted) @ effects).square().sum())


@pytest.mark.parametrize("seed", range(5))
def test_each_channel_chosen_is_the_one_that_plain_least_squares_finds_best(seed):
    torch.manual_seed(seed)
    readers = [
        ((torch.randn(200, 10) @ torch.randn(10, 10)).relu().double(), gain * torch.randn(10, 7).double())
        for gain in (torch.rand(10, 1), 100 * torch.rand(10, 1))
    ]

    def error(kept):
        return sum(output_error(*reader, kept) / (reader[0] @ reader[1]).square().sum() for reader in readers)

    wanted = []
    for _ in range(5):
        wanted.append(min({*range(10)} - {*wanted}, key=lambda channel: error([*wanted, channel])))
    assert (
        choose_channels([values.T @ values for values, _ in readers], [each for _, each in readers], 5)
        == wanted
    )


@torch.no_grad()
def test_folding_the_batch_norms_changes_no_map():
    torch.manual_seed(0)
    whole = Backbone(RESNET18, [8, 16], pretrained=False).eval()
    for norm in (layer for layer in whole.modules() if isinstance(layer, nn.BatchNorm2d)):
        for values in norm.weight, norm.bias, norm.running_mean, norm.running_var:
            values.uniform_(0.5, 1.5)
    folded, images = copy.deepcopy(whole), torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
    fold_batch_norms(folded.stages)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in folded.modules())
    torch.testing.assert_close(folded(images), whole(images), atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_channels_that_repeat_others_go_without_changing_what_the_network_finds():
    torch.manual_seed(0)
    whole = build_model("default", 2, pretrained=False, pruned=False).eval()
    for layer in whole.backbone.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.weight.fill_(1)
        elif isinstance(layer, nn.Conv2d):
            layer.weight[1::2] = 2 * layer.weight[::2]
    seen, unseen = torch.randint(256, (2, 8, 128, 128, 3), dtype=torch.uint8)
    pruned = copy.deepcopy(whole)
    _prune(pruned, [seen])
    assert pruned.backbone.stages.conv1.weight.shape == (32, 3, 7, 7)
    assert pruned.backbone.stages.layer3[1].conv2.weight.shape == (128, 128, 3, 3)
    for before, after in zip(
        *(net.eval().neck(net.backbone(unseen)) for net in (whole, pruned)), strict=True
    ):
        assert (after - before).norm() < 0.1 * before.norm()


@pytest.mark.parametrize("level", [0, 255])
def test_a_pruned_network_is_rebuilt_from_its_architecture_even_after_blank_crops(level):
    crops = [torch.full((2, 64, 64, 3), level, dtype=torch.uint8)]
    network = build_model("default", 1, pretrained=False, crops=crops)
    assert all(weights.isfinite().all() for weights in network.parameters())
    assert not any(weights.requires_grad for weights in network.backbone.stages.layer1.parameters())
    assert all(weights.requires_grad for weights in network.backbone.stages.layer2.parameters())
    build_model("default", 1, pretrained=False, **network.architecture).load_state_dict(network.state_dict())
