"""Faulty pieces in the good folder. Two with one fault vouch for each other, if only one is left out."""

import numpy as np
import torch
from torch import Tensor

from partsight.models.anomaly.network import gaussian, nearest, smooth
from partsight.training.anomaly.bank import fit_memory
from partsight.training.anomaly.limits import BY_PLACE, fit_scale, upper_limit

DIMENSIONS, BANK, FOLDS = 96, 3072, 8
SUSPECTS, LEAST_SUSPICION = 0.15, 1.3  # of the pieces at most, and times the usual score
REJECTS = 0.005


def find_strays(features: Tensor, groups: Tensor, smoothing: float) -> np.ndarray:
    """A mask of the pieces that a memory of the others, without any that are suspect, would surely fail."""
    strays, folds = np.zeros(len(features), bool), groups.unique(return_inverse=True)[1] % FOLDS
    if len(groups.unique()) < FOLDS:
        return strays
    suspicion = _suspicion(features, folds, smoothing)
    suspects = np.argsort(-suspicion)[: int(SUSPECTS * len(features)) + 1]
    if not len(suspects := suspects[suspicion[suspects] > LEAST_SUSPICION]):
        return strays
    # The whitening is fitted again too, since it makes little of whatever it has seen.
    rest = np.setdiff1d(np.arange(len(features)), suspects)
    memory, _, owners = fit_memory(features[rest], DIMENSIONS, BANK)
    pieces = zip(features, groups, strict=True)
    distances = torch.stack(
        [memory.distances(memory.whiten(own.float()), groups[rest][owners] == group) for own, group in pieces]
    )
    scores = fit_scale(distances[rest], smoothing)(distances).amax(dim=(1, 2)).numpy()
    strays[suspects] = scores[suspects] > upper_limit(scores[rest], len(rest), REJECTS) * 1.15
    return strays


def _suspicion(features: Tensor, folds: Tensor, smoothing: float) -> np.ndarray:
    """Each piece's peak distance from most of the folds, of which its few twins lie in few."""
    memory, patches, owners = fit_memory(features, DIMENSIONS, BANK)
    banks = [bank for fold in range(FOLDS) if len(bank := memory.bank[folds[owners] == fold])]
    distances = torch.stack(
        [torch.stack([nearest(own, bank) for bank in banks]).quantile(0.6, dim=0) for own in patches]
    )
    usual = smooth(distances.median(dim=0).values, gaussian(1.5))
    peaks = smooth(distances - torch.lerp(usual.mean(), usual, BY_PLACE), gaussian(smoothing)).amax(
        dim=(1, 2)
    )
    return (peaks / peaks.median().clamp(min=1e-6)).numpy()
