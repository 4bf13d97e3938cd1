"""Halve a ResNet's channels, keeping what it computes on the user's own pictures.

ImageNet needs more channels than one line's photographs do, so on those many channels are nearly linear
mixtures of others. Such a channel is dropped, and each convolution that read it reads the mixture instead.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

SHRINKING = 2  # one channel in so many is kept
RIDGE = 1e-3  # of a channel's mean power, so that no mixture rests on a channel that is nearly silent


class Group(NamedTuple):
    """Layers that share one set of channels, as all that a residual connection joins do."""

    writers: list[Any]  # convolutions and batch norms
    readers: list[nn.Conv2d]


@torch.no_grad()
def fold_batch_norms(resnet: Any) -> None:
    """Move each batch norm into its convolution. A batch of a few mosaics gives it poor statistics."""
    pairs = [(resnet, "conv1", "bn1")]
    for block in _blocks(resnet):
        pairs += [(block, "conv1", "bn1"), (block, "conv2", "bn2")]
        pairs += [(block.downsample, "0", "1")] if block.downsample else []
    for parent, first, second in pairs:
        layer, norm = getattr(parent, first), getattr(parent, second)
        layer.weight, layer.bias = fuse_conv_bn_weights(
            layer.weight, layer.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        layer.bias.requires_grad_(layer.weight.requires_grad)
        setattr(parent, second, nn.Identity())


def inner_groups(resnet: nn.Module) -> list[Group]:
    return [Group([block.conv1, block.bn1], [block.conv2]) for block in _blocks(resnet)]


def stage_groups(resnet: Any, laterals: Sequence[Any]) -> list[Group]:
    """Of a ResNet without batch norms. The `laterals` read the outputs of its last stages."""
    groups = [Group([resnet.conv1], [])]
    for block in _blocks(resnet):
        groups[-1].readers.append(block.conv1)
        if block.downsample:
            groups[-1].readers.append(block.downsample[0])
            groups.append(Group([block.downsample[0]], []))
        groups[-1].writers.append(block.conv2)
    for group, lateral in zip(groups[-len(laterals) :], laterals, strict=True):
        group.readers.append(lateral)
    return groups


@torch.no_grad()
def prune_channels(groups: Sequence[Group], run: Callable[[], object] | None = None) -> None:
    """`run` passes pictures through the layers. Without it only the shapes are right, for loading weights."""
    moments = _moments([reader for group in groups for reader in group.readers], run) if run else {}
    choices = []
    for _, readers in groups:
        half = readers[0].in_channels // SHRINKING
        effects = [reader.weight.transpose(0, 1).flatten(1).double() for reader in readers]
        choices.append(
            choose_channels([moments[each] for each in readers], effects, half) if run else list(range(half))
        )
    for (writers, readers), kept in zip(groups, choices, strict=True):
        for writer in writers:
            for tensor in (*writer.parameters(), *writer.buffers()):
                tensor.data = tensor[kept] if tensor.ndim else tensor.data
            writer.out_channels = writer.num_features = len(kept)
        for reader in readers:
            seen = moments[reader][kept] if run else torch.eye(len(kept), reader.in_channels)
            mixtures = torch.linalg.solve(seen[:, kept], seen).float()
            reader.weight.data = torch.einsum("ochw,kc->okhw", reader.weight, mixtures).contiguous()
            reader.in_channels = len(kept)


def textures() -> Tensor:
    """A batch of noise at several scales, to prune by where there are no photographs."""
    generator = torch.Generator().manual_seed(0)
    layers = (torch.randn(8, 3, side, side, generator=generator) for side in (4, 12, 36, 96))
    total = torch.stack([nn.functional.interpolate(layer, 192, mode="bilinear") for layer in layers]).sum(
        dim=0
    )
    return (128 + 40 * total).clamp(0, 255).byte().permute(0, 2, 3, 1)


def choose_channels(moments: Sequence[Tensor], effects: Sequence[Tensor], count: int) -> list[int]:
    """One by one, the channel that most lessens the readers' errors when the rest are predicted linearly.

    For each reader, `moments` holds the mean products of the C channels, and row c of `effects` what channel
    c adds to its output. Each error counts as a share of that output. This is a Cholesky factorisation that
    pivots on the gain.
    """
    unexplained = torch.stack(list(moments))
    weighted = unexplained @ torch.stack([each @ each.T for each in effects])
    weighted /= weighted.diagonal(dim1=1, dim2=2).sum(dim=1).clamp(min=1e-30)[:, None, None]
    kept: list[int] = []
    for _ in range(count):
        gains = ((weighted * unexplained).sum(dim=2) / unexplained.diagonal(dim1=1, dim2=2)).sum(dim=0)
        gains[kept] = -torch.inf
        kept.append(best := int(gains.argmax()))
        shares = (unexplained[:, best] / unexplained[:, best, best, None])[..., None]
        weighted -= shares * weighted[:, best, None]
        unexplained -= shares * unexplained[:, best, None]
    return kept


def _blocks(resnet: nn.Module) -> Iterator[Any]:
    return (module for module in resnet.modules() if isinstance(module, BasicBlock))


def _moments(readers: list[nn.Conv2d], run: Callable[[], object]) -> dict[nn.Conv2d, Tensor]:
    sums = {layer: torch.zeros(2 * [layer.in_channels], dtype=torch.float64) for layer in readers}

    def add(layer: nn.Conv2d, inputs: tuple[Tensor, ...]) -> None:
        channels = inputs[0].transpose(0, 1).flatten(1)
        sums[layer] += channels @ channels.T

    hooks = [layer.register_forward_pre_hook(add) for layer in sums]
    run()
    for hook in hooks:
        hook.remove()
    return {
        layer: each + (RIDGE * each.diag().mean() + 1e-12) * torch.eye(len(each))
        for layer, each in sums.items()
    }
