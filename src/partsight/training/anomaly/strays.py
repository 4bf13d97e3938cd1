"""Faulty pieces in the good folder. Two with one fault vouch for each other, if only one is left out."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from partsight.models.anomaly.network import Scene, gaussian, nearest, smooth
from partsight.training.anomaly.bank import fit_memory
from partsight.training.anomaly.limits import BY_PLACE, fit_scale, upper_limit

DIMENSIONS, BANK, FOLDS = 96, 3072, 8
SUSPECTS, LEAST_SUSPICION = 0.15, 1.3  # of the pieces at most, and times the usual score
REJECTS, GROSS = 0.002, 2  # for the limit of a memory without them, and times that limit
TWINNED = 0.7  # a piece's score against all the others, over that against most
FEW = 3, 0.03  # pieces, or this share; more are a variant of the product, or other light
ELSEWHERE = 3.5  # times the usual distance between whole frames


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
    scores = _scores_without(suspect, features, groups, smoothing)
    left_out = (scores > 1) & ((to_all < TWINNED * to_most) | (scores > GROSS))
    left_out &= left_out.sum() <= max(FEW[0], FEW[1] * len(features))
    # A frame that is far from most as a whole, and yet shows nothing that they do not, lacks the piece.
    far = _far_as_a_whole(features)
    empty = far & (_scores_without(far, features, groups, smoothing) <= 1)
    return Strays((scores > 1) | empty, left_out | empty)


def _scores_without(some: np.ndarray, features: Tensor, groups: Tensor, smoothing: float) -> np.ndarray:
    """Of `some` pieces by a memory of the rest, which score 0."""
    if not some.any():
        return np.zeros(len(features))
    rest = torch.from_numpy(~some)
    # The whitening is fitted again too, since it makes little of whatever it has seen.
    memory, _, owners, _ = fit_memory(features[rest], DIMENSIONS, BANK)
    owners, pieces = groups[rest][owners], zip(features, groups, strict=True)
    distances = torch.stack(
        [memory.distances(memory.whiten(own.float()), owners == group) for own, group in pieces]
    )
    scores = fit_scale(distances[rest], smoothing)(distances).amax(dim=(1, 2)).numpy()
    return some * scores / upper_limit(scores[~some], int(rest.sum()), REJECTS)


def _far_as_a_whole(features: Tensor) -> np.ndarray:
    """By medians, which many such frames do not sway."""
    frames = torch.cat([Scene.describe(some) for some in features.split(32)])
    apart = (frames - frames.median(dim=0).values).abs()
    usual = apart.median(dim=0).values
    apart = (apart / (usual + 0.3 * usual.mean() + 1e-6)).norm(dim=1)
    return (apart > ELSEWHERE * apart.median().clamp(min=1)).numpy()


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
