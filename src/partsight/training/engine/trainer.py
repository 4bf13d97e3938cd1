"""A network in training: its optimiser, the average of its recent weights, and one step of learning."""

import copy
from collections import defaultdict
from collections.abc import Mapping
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from partsight.errors import TrainingError
from partsight.models.network import Network, Targets
from partsight.training.engine.distributed import DistributedContext
from partsight.training.engine.prefetch import Loader
from partsight.training.engine.winograd import FastConvolutions
from partsight.training.recipe import Recipe


class NotFiniteError(ArithmeticError):
    """A step's loss or gradient was not finite. The weights are as they were before it."""


class Trainer:
    def __init__(self, network: Network, recipe: Recipe, distributed: DistributedContext, seed: int) -> None:
        self.network, self.recipe, self.distributed = network, recipe, distributed
        self.accelerator = accelerator = distributed.accelerator
        self.loader = Loader(recipe, seed, distributed)
        self.module = recipe.objective(network)
        self.module.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.objective, self.optimiser = accelerator.prepare(self.module, recipe.optimiser(self.module))
        distributed.follow(network.buffers())  # accelerate evens out only the parameters
        self.average = copy.deepcopy(network).requires_grad_(False) if recipe.averaging else None
        self.full_rates = [group["lr"] for group in self.optimiser.param_groups]
        # bfloat16 is faster still, and too coarse for Winograd's large and small factors.
        plain_cpu = accelerator.device.type == "cpu" and accelerator.mixed_precision == "no"
        self.convolutions = FastConvolutions() if plain_cpu else nullcontext()
        self.steps, self.progress = 0, 0.0
        self.norms = [layer for layer in self.module.modules() if isinstance(layer, _BatchNorm)]
        self.parameters = list(self.module.parameters())
        self.averaged = (_floats(self.average), _floats(network)) if self.average else None

    @property
    def usable(self) -> bool:
        """Whether every part of the result has had some training."""
        return self.progress >= self.recipe.usable_from

    def result(self) -> Network:
        """The network as it would be delivered now."""
        return (self.average or self.network).eval()

    def step(self, progress: float) -> dict[str, float]:
        """Learn from one step's batches, and return the parts of their loss."""
        self.progress = progress
        seed, batches = self.loader.load(self.steps, progress)
        torch.manual_seed(seed)
        device, context = self.accelerator.device, self.loader.context(self.steps, progress)
        losses: dict[str, float] = defaultdict(float)
        if not (self.objective.training and self.network.training):
            self.objective.train()
        norms = [layer for layer in self.norms if layer.training]
        statistics = [(buffer, buffer.clone()) for layer in norms for buffer in layer.buffers()]
        self.optimiser.zero_grad()
        for images, targets, _ in batches:
            targets = Targets(*(part.to(device) for part in targets))
            with self.convolutions:
                parts = self.objective(images.to(device), targets, progress)
            self.accelerator.backward(sum(parts.values()) / len(batches))
            for name, part in parts.items():
                losses[name] += part.item() / len(batches)

        if self.distributed.most(not np.isfinite(sum(losses.values()) + self._gradient_norm()))[0]:
            for buffer, before in statistics:  # batch norm has already taken the bad batch in
                buffer.copy_(before)
            own = [name for batch in batches for name in batch.names]
            names = ", ".join(sorted({name for each in self.distributed.everyones(own) for name in each}))
            raise NotFiniteError(
                f"The loss was not finite at step {self.steps + 1}, on these images: {names}."
            )
        for group, rate in zip(self.optimiser.param_groups, self.full_rates, strict=True):
            group["lr"] = rate * self.recipe.rate(context)
        self.optimiser.step()
        self.distributed.average([buffer for buffer, _ in statistics if buffer.is_floating_point()])
        self.steps += 1
        if self.averaged:
            # The average spans about the last twentieth of the steps so far, whatever the run's length.
            torch._foreach_lerp_(*self.averaged, 20 / (self.steps + 19))
        return dict(losses)

    def _gradient_norm(self) -> float:
        parameters = [parameter for parameter in self.parameters if parameter.grad is not None]
        if self.recipe.max_gradient_norm:
            return float(self.accelerator.clip_grad_norm_(parameters, self.recipe.max_gradient_norm))
        return float(torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None]))

    def state(self) -> dict[str, Tensor]:
        """Every tensor that the next step depends on."""
        tensors = {"steps": torch.tensor(self.steps)} | self.module.state_dict(prefix="current/")
        if self.average:
            tensors |= self.average.state_dict(prefix="average/")
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
        return tensors

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {key.removeprefix(prefix): tensors[key] for key in tensors if key.startswith(prefix)}

        self.steps = int(tensors["steps"])
        try:
            self.module.load_state_dict(under("current/"))
        except RuntimeError as error:
            raise TrainingError(
                "The checkpoint is of another network. Start again with --overwrite."
            ) from error
        if self.average:
            self.average.load_state_dict(under("average/"))
        moments = {}
        parameters = [parameter for group in self.optimiser.param_groups for parameter in group["params"]]
        for index, parameter in enumerate(parameters):
            # A fused optimiser walks raw memory, so each moment must be laid out like its parameter.
            moments[index] = {
                name: torch.empty_like(parameter).copy_(value) if value.ndim else value
                for name, value in under(f"optimiser/{index}/").items()
            }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})


def _floats(network: Network) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
