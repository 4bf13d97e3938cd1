"""Trying a way of looking at the pieces: which drawn faults would a small memory catch?"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from partsight.geometry.homography import size_of
from partsight.models.anomaly.features import CELL
from partsight.runtime.anomaly_memory import Look, Viewer
from partsight.training.anomaly.bank import fit_memory
from partsight.training.anomaly.drawn_faults import with_faults
from partsight.training.anomaly.learning import DIMENSIONS, REPEATING_PATCHES, Describe
from partsight.training.anomaly.limits import fit_scale, upper_limit
from partsight.training.anomaly.repeats import find_repeats

PIECES, FAULTS = 32, 4  # that are tried, and drawn on each
BANK, SMOOTHING, REJECTS = 2048, 0.5, 0.05


@dataclass(frozen=True)
class Drawn:
    """A good photograph, and the same with faults."""

    clean: np.ndarray
    faulty: np.ndarray
    numbers: np.ndarray  # a mask that numbers them from 1
    group: int

    @classmethod
    def on(
        cls, photograph: np.ndarray, group: int, unit: float = CELL, where: np.ndarray | None = None
    ) -> "Drawn":
        rng = np.random.default_rng(int(photograph[::7, ::7].sum()))
        return cls(photograph, *with_faults(photograph, rng, FAULTS, unit, where), group)


@dataclass(frozen=True)
class Outcome:
    caught: np.ndarray  # for each drawn fault
    repeats: bool  # whether the good pieces' patches do


@torch.no_grad()
def tried(drawn: Sequence[Drawn], viewer: Viewer, name: str, describe: Describe) -> Outcome:
    looks = [viewer(each.clean) or viewer.at(each.clean, None) for each in drawn]
    features = torch.stack([describe(look.picture) for look in looks])
    bank = fit_memory(features, DIMENSIONS[name], BANK)
    repeats = find_repeats(bank.patches, torch.tensor([each.group for each in drawn]), len(drawn))
    memory, distances = bank.memory, bank.held_out(repeats)
    scale = fit_scale(distances, SMOOTHING)
    limit, caught = upper_limit(scale(distances).amax(dim=(1, 2)).numpy(), len(drawn), REJECTS), []
    for each, look, own in zip(drawn, looks, repeats[:, bank.owners], strict=True):
        flawed = memory.whiten(describe(viewer.at(each.faulty, look.piece).picture))
        caught += _over_limit(scale(memory.distances(flawed, own)).numpy() / limit, look, each.numbers)
    return Outcome(
        np.array(caught), float(distances.mean()) < REPEATING_PATCHES * memory.bank.shape[1] ** 0.5
    )


def _over_limit(heat: np.ndarray, look: Look, numbers: np.ndarray) -> list[bool]:
    hot = (look.over_frame(heat, size_of(numbers)) >= 1).astype(np.uint8)
    found = numbers[cv2.resize(hot, size_of(numbers), interpolation=cv2.INTER_NEAREST_EXACT) > 0]
    return np.isin(np.arange(1, FAULTS + 1), found).tolist()
