"""Muon (Jordan et al. 2024): a layer's step is its momentum with every singular value made about 1.

Plain gradients are ruled by a few directions. Evened out, the rare ones are learnt as quickly.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

LEAST_CHANNELS = 16  # narrower layers, such as the stem and the head's last ones, are left to AdamW
STEP_SIZE = 0.3  # a step's root mean square, as a share of the rate
POLYNOMIAL, ITERATIONS = (3.4445, -4.775, 2.0315), 4  # of the Newton-Schulz iteration


class Muon(torch.optim.AdamW):
    """Muon for wide layers and AdamW for the rest. Momentum lies where AdamW's does, so its state loads."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        layers = [
            (weights, group)
            for group in self.param_groups
            for weights in group["params"]
            if weights.grad is not None and weights.ndim > 1 and min(weights.shape[:2]) >= LEAST_CHANNELS
        ]
        directions = []
        for weights, group in layers:
            if not (state := self.state[weights]):
                state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weights))
            momentum = group["betas"][0]
            state["exp_avg"].lerp_(weights.grad, 1 - momentum)
            directions.append(_rows(weights.grad.lerp_(state["exp_avg"], momentum)))  # Nesterov's
            weights.grad = None
        for (weights, group), even in zip(layers, orthogonalise(directions), strict=True):
            weights.mul_(1 - group["lr"] * group["weight_decay"])
            step = even.view(weights.movedim(1, -1).shape).movedim(-1, 1)
            weights.sub_(step, alpha=group["lr"] * STEP_SIZE * max(even.shape) ** 0.5)
        return super().step(closure)


def orthogonalise(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Each matrix with its singular values brought near 1.

    The iteration runs on the small products of each matrix with its transpose, those of one size together.
    """
    wide = [matrix.T if len(matrix) > matrix.shape[1] else matrix for matrix in matrices]
    by_height = defaultdict(list)
    for place, matrix in enumerate(wide):
        by_height[len(matrix)].append(place)
    results, (linear, cubic, quintic) = list(matrices), POLYNOMIAL
    for places in by_height.values():
        products = torch.stack([wide[place] @ wide[place].T for place in places])
        # This is no less than the square of the largest singular value, which the iteration needs.
        squares = torch.linalg.matrix_norm(products, keepdim=True).clamp(min=1e-18)
        products /= squares
        total = squares.rsqrt() * torch.eye(products.shape[1], device=products.device)
        for iteration in range(ITERATIONS):
            factors = torch.baddbmm(products, products, products, beta=cubic, alpha=quintic)
            factors.diagonal(dim1=1, dim2=2).add_(linear)
            total = factors @ total
            if iteration < ITERATIONS - 1:
                products = factors @ products @ factors
        for place, factor in zip(places, total, strict=True):
            matrix = matrices[place]
            results[place] = factor @ matrix if wide[place] is matrix else matrix @ factor.T
    return results


def _rows(weights: Tensor) -> Tensor:
    """A matrix with a row for each filter. Training keeps the channels last, so this copies nothing."""
    return weights.movedim(1, -1).flatten(1)
