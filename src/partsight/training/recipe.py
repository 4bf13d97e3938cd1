"""What a family of models hands to the one training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from partsight.models.network import Network, Targets
from partsight.training.batches.examples import Batch


class StepContext(NamedTuple):
    step: int
    progress: float  # the share of the budget that is spent
    rng: np.random.Generator  # made from the seed and the step alone, so that a resumed run repeats it
    turn: int  # counts the steps of all processes, so that each can take other images


class Objective(nn.Module):
    """Makes the loss a `forward`, which is what accelerate wraps in mixed precision."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, targets: Targets, progress: float) -> dict[str, Tensor]:
        return self.network.loss(images, targets)


@dataclass(frozen=True)
class Recipe:
    passes: Callable[[StepContext], list[Batch]]  # the batches whose mean gradient makes one step
    optimiser: Callable[[nn.Module], torch.optim.Optimizer]
    rate: Callable[[StepContext], float]  # the factor on the optimiser's rates
    objective: Callable[..., nn.Module] = Objective  # made from the network
    max_gradient_norm: float | None = None
    averaging: bool = False  # the result is an average of recent weights, not the last
    in_stages: bool = False  # a step's batches depend on its progress, so they cannot be made ahead
    usable_from: float = 0.0  # the progress before which a run that is stopped has no model to give
    remarks: tuple[str, ...] = ()  # for the printed plan
