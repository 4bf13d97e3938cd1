"""Halve the channels inside a ResNet's blocks, keeping what they compute on the user's own pictures.

ImageNet needs more channels than one line's photographs do, so on those many channels are nearly linear
mixtures of others. Such a channel is dropped, and the next convolution reads the mixture in its place.
"""

from collections.abc import Sequence

import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn

RIDGE = 1e-3  # of a channel's mean power, so that no mixture rests on a channel that is nearly silent


@torch.no_grad()
def prune_channels(backbone: nn.Module, batches: Sequence[Tensor] = ()) -> None:
    """Without `batches` of the backbone's input only the shapes are right, for loading weights."""
    blocks = [module for module in backbone.modules() if isinstance(module, BasicBlock)]
    if not batches:
        for block in blocks:
            width = block.conv2.in_channels
            _narrow(block, list(range(width // 2)), torch.eye(width // 2, width))
        return
    for block, moments in zip(blocks, _inner_moments(backbone, blocks, batches), strict=True):
        kept = choose_channels(moments, _effects(block), len(moments) // 2)
        _narrow(block, kept, torch.linalg.solve(moments[kept][:, kept], moments[kept]).float())


def textures() -> Tensor:
    """A batch of noise at several scales, to prune by where there are no photographs."""
    generator = torch.Generator().manual_seed(0)
    layers = (torch.randn(8, 3, side, side, generator=generator) for side in (4, 12, 36, 96))
    total = torch.stack([nn.functional.interpolate(layer, 192, mode="bilinear") for layer in layers]).sum(
        dim=0
    )
    return (128 + 40 * total).clamp(0, 255).byte().permute(0, 2, 3, 1)


def choose_channels(moments: Tensor, effects: Tensor, count: int) -> list[int]:
    """One by one, the channel that most lessens the output's error when the rest are predicted linearly.

    `moments` holds the mean products of the C channels, and row c of `effects` what channel c adds to the
    output. This is a Cholesky factorisation that pivots on that gain.
    """
    unexplained, weighted = moments.clone(), moments @ effects @ effects.T
    kept: list[int] = []
    for _ in range(count):
        gains = (weighted * unexplained).sum(dim=1) / unexplained.diag()
        gains[kept] = -torch.inf
        kept.append(best := int(gains.argmax()))
        shares = unexplained[best] / unexplained[best, best]
        weighted -= shares.outer(weighted[best])
        unexplained -= shares.outer(unexplained[best])
    return kept


def _inner_moments(backbone: nn.Module, blocks: list[BasicBlock], batches: Sequence[Tensor]) -> list[Tensor]:
    sums = {block.conv2: torch.zeros(2 * [block.conv2.in_channels], dtype=torch.float64) for block in blocks}

    def add(layer: nn.Conv2d, inputs: tuple[Tensor, ...]) -> None:
        channels = inputs[0].transpose(0, 1).flatten(1)
        sums[layer] += channels @ channels.T

    hooks, training = [layer.register_forward_pre_hook(add) for layer in sums], backbone.training
    for images in batches:
        backbone.eval()(images)
    backbone.train(training)
    for hook in hooks:
        hook.remove()
    return [each + (RIDGE * each.diag().mean() + 1e-12) * torch.eye(len(each)) for each in sums.values()]


def _effects(block: BasicBlock) -> Tensor:
    norm = block.bn2
    assert isinstance(norm, nn.BatchNorm2d)
    assert norm.running_var is not None
    gains = norm.weight / (norm.running_var + norm.eps).sqrt()
    return (block.conv2.weight.transpose(0, 1) * gains[:, None, None]).flatten(1).double()


def _narrow(block: BasicBlock, kept: list[int], mixtures: Tensor) -> None:
    """Column c of `mixtures` makes the old channel c from the kept ones."""
    first, norm, second = block.conv1, block.bn1, block.conv2
    assert isinstance(norm, nn.BatchNorm2d)
    for tensor in first.weight, norm.weight, norm.bias, norm.running_mean, norm.running_var:
        assert tensor is not None
        tensor.data = tensor[kept]
    second.weight.data = torch.einsum("ochw,kc->okhw", second.weight, mixtures).contiguous()
    first.out_channels = norm.num_features = second.in_channels = len(kept)
