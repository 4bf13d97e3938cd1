"""Optimisers and schedules. A schedule follows the share of the budget spent, so it fits any budget."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

WARM_UP_STEPS = 30
FLAT_SHARE = 0.4


def adamw(
    module: nn.Module,
    backbone_rate: float,
    new_rate: float,
    kind: type[torch.optim.AdamW] = torch.optim.AdamW,
) -> torch.optim.Optimizer:
    backbone, new = _partition(module, lambda name: "backbone." in name)
    groups = [{"params": backbone, "lr": backbone_rate}, {"params": new, "lr": new_rate}]
    return kind(groups, weight_decay=0.02, fused=True)


def papers_sgd(module: nn.Module) -> torch.optim.Optimizer:
    """SGD as in both reference programs, where biases have double the rate and no decay."""
    biases, weights = _partition(module, lambda name: name.endswith(".bias"))
    groups = [{"params": weights, "lr": 0.001, "weight_decay": 0.0005}, {"params": biases, "lr": 0.002}]
    return torch.optim.SGD(groups, momentum=0.9)


def _partition(module: nn.Module, first: Callable[[str], bool]) -> tuple[list[Tensor], list[Tensor]]:
    """The trainable parameters whose names pass a test, and the others."""
    named = [(name, each) for name, each in module.named_parameters() if each.requires_grad]
    return [each for name, each in named if first(name)], [each for name, each in named if not first(name)]


def warm_up(step: int) -> float:
    return min(1, (step + 1) / WARM_UP_STEPS)


def flat_then_linear(progress: float) -> float:
    return min(1, (1 - progress) / (1 - FLAT_SHARE))


def tenths(progress: float, drops: Sequence[float]) -> float:
    """A factor for the rate, which is divided by ten at each of `drops`."""
    return 0.1 ** sum(progress >= drop for drop in drops)
