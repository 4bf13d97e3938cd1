"""Whitening a backbone's features, and choosing the few patches that stand for all."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from partsight.models.anomaly.network import Memory, nearest

WHITENING_PATCHES = 20_000
CANDIDATES = 40_000
# Farthest-first one at a time would read every candidate for each. A round takes many of the farthest.
ROUND, FARTHEST = 64, 512


class Bank(NamedTuple):
    memory: Memory
    patches: Tensor  # (N, H, W, D) of every picture, whitened
    owners: Tensor  # (M,) the picture of each patch in the bank
    raw: Tensor  # (M, C) those patches before whitening

    def held_out(self, barred: Tensor) -> Tensor:
        """The distances of the first pictures, each without those that its row of `barred` marks."""
        rows = zip(self.patches, barred[:, self.owners], strict=False)
        return torch.stack([self.memory.distances(*each) for each in rows])

    def unseen(self, barred: Tensor, features: Tensor, groups: Tensor) -> Tensor:
        """The same, each with a whitening that lacks its group: that makes little of whatever it has seen."""
        distances = torch.empty(len(barred), *features.shape[1:3])
        for group in groups[: len(barred)].unique():
            memory = _whitening(features[groups != group], self.patches.shape[-1])
            memory.bank = memory.whiten(self.raw)
            for row in (groups[: len(barred)] == group).nonzero()[:, 0]:
                distances[row] = memory.distances(
                    memory.whiten(features[row].float()), barred[row, self.owners]
                )
        return distances


def fit_memory(features: Tensor, dimensions: int, size: int) -> Bank:
    """From (N, H, W, C) features."""
    memory, rows = _whitening(features, dimensions), features.flatten(0, 2)
    patches = torch.stack([memory.whiten(each.float()) for each in features])
    candidates = _shuffled(len(rows))[:CANDIDATES]
    # A coreset alone is all oddities, far from the common patches that a fine crack must stand out from.
    common, rest = candidates[: size // 2], candidates[size // 2 :]
    every = patches.flatten(0, 2)
    gaps = torch.cat([nearest(some, every[common]) for some in every[rest].split(4096)])
    chosen = torch.cat([common, rest[coreset(every[rest], size // 2, gaps)]])
    memory.bank = every[chosen]
    return Bank(memory, patches, chosen // features[0, ..., 0].numel(), rows[chosen].float())


def _whitening(features: Tensor, dimensions: int) -> Memory:
    rows = features.flatten(0, 2)
    some = rows[_shuffled(len(rows))[:WHITENING_PATCHES]].float()
    variances, axes = torch.linalg.eigh(torch.cov(some.T))
    # The rest is weighed as the first axis that is left out.
    variances, axes = variances[-dimensions:], axes[:, -dimensions:][:, 1:]
    # A direction in which plain or repeated pictures never vary must not count without bound.
    deviations = variances.clamp(min=1e-4 * float(variances.max()) + 1e-12).sqrt()
    return Memory(mean=some.mean(dim=0), axes=axes.contiguous(), deviations=deviations, bank=torch.zeros(0))


def coreset(patches: Tensor, size: int, gaps: Tensor) -> list[int]:
    """Greedy k-centre selection (Sener and Savarese 2018). `gaps` are the distances to an earlier choice."""
    chosen: list[int] = []
    while (wanted := min(size, len(patches)) - len(chosen)) > 0:
        left, rows = (each.numpy() for each in gaps.topk(min(FARTHEST, len(patches))))
        apart, new = torch.cdist(patches[rows], patches[rows]).numpy(), []
        for _ in range(min(ROUND, wanted)):
            new.append(int(rows[best := left.argmax()]))
            left = np.minimum(left, apart[best])
            left[best] = -1
        gaps = torch.minimum(gaps, nearest(patches, patches[new]))
        gaps[new] = -1
        chosen += new
    return chosen


def _shuffled(count: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(0))
