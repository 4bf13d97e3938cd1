"""Faulty pieces in the good folder. Two with one fault vouch for each other, if only one is left out."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from partsight.models.anomaly.network import gaussian, nearest, smooth
from partsight.training.anomaly.bank import fit_memory
from partsight.training.anomaly.limits import BY_PLACE, fit_scale, upper_limit

DIMENSIONS, BANK, FOLDS = 96, 3072, 8
SUSPECTS, LEAST_SUSPICION = 0.15, 1.3  # of the pieces at most, and times the usual score
REJECTS, GROSS = 0.002, 2  # for the limit of a memory without them, and times that limit
TWINNED = 0.7  # a piece's score against all the others, over that against most
FEW = 3, 0.03  # pieces, or this share; more are a variant of the product, or other light


class Strays(NamedTuple):
    """Masks over the pieces."""

    found: np.ndarray  # those that a memory of the others would surely fail
    left_out: np.ndarray  # those of them that are likelier to be faulty than rare

    @classmethod
    def none(cls, pieces: int) -> "Strays":
        return cls(np.zeros(pieces, bool), np.zeros(pieces, bool))


def find_strays(features: Tensor, groups: Tensor, smoothing: float) -> Strays:
    if len(groups.unique()) < FOLDS:
        return Strays.none(len(features))
    to_most, to_all = _suspicions(features, groups.unique(return_inverse=True)[1] % FOLDS, smoothing)
    suspect = to_most > max(np.quantile(to_most, 1 - SUSPECTS), LEAST_SUSPICION)
    if not suspect.any():
        return Strays.none(len(features))
    rest = torch.from_numpy(~suspect)
    # The whitening is fitted again too, since it makes little of whatever it has seen.
    memory, _, owners, _ = fit_memory(features[rest], DIMENSIONS, BANK)
    owners, pieces = groups[rest][owners], zip(features, groups, strict=True)
    distances = torch.stack(
        [memory.distances(memory.whiten(own.float()), owners == group) for own, group in pieces]
    )
    scores = fit_scale(distances[rest], smoothing)(distances).amax(dim=(1, 2)).numpy()
    scores /= upper_limit(scores[~suspect], int((~suspect).sum()), REJECTS)
    found = suspect & (scores > 1)
    left_out = found & ((to_all < TWINNED * to_most) | (scores > GROSS))
    return Strays(found, left_out & (left_out.sum() <= max(FEW[0], FEW[1] * len(features))))


def _suspicions(features: Tensor, folds: Tensor, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's score against most of the other folds, which lack its few twins, and against all."""
    memory, patches, owners, _ = fit_memory(features, DIMENSIONS, BANK)
    banks = {fold: memory.bank[folds[owners] == fold] for fold in folds[owners].unique().tolist()}
    ranked = torch.stack(
        [
            torch.stack([nearest(own, bank) for other, bank in banks.items() if other != fold])
            .sort(dim=0)
            .values[[(len(banks) - 1) // 2, 0]]
            for own, fold in zip(patches, folds.tolist(), strict=True)
        ]
    )

    def scores(distances: Tensor) -> np.ndarray:
        usual = smooth(distances.median(dim=0).values, gaussian(1.5))
        excess = smooth(distances - torch.lerp(usual.mean(), usual, BY_PLACE), gaussian(smoothing))
        return (excess.amax(dim=(1, 2)) / excess.amax(dim=(1, 2)).median().clamp(min=1e-6)).numpy()

    return scores(ranked[:, 0]), scores(ranked[:, 1])
