"""Learning from faulty pieces, without being told where their faults are.

A faulty piece has a fault somewhere, so its most suspect cells are taken for one, and chosen again as the
heads learn (multiple-instance learning). Its calm cells are taught as good, so its light and background tell
nothing.

N: good pieces. F: faulty ones. C: cells of a picture. K: heads.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import special
from torch import Tensor
from torch.nn import functional

from partsight.models.anomaly.network import Faults
from partsight.training.anomaly.examples import Examples
from partsight.training.anomaly.limits import UPPER
from partsight.training.anomaly.occlusion import one_thread

HEADS, UNITS = 4, 32
ROUNDS, STEPS, RATE = 6, 50, 3e-3  # the cells are chosen again for each round
USUAL, HARD, SUSPECT, CALM = 96, 96, 48, 48  # cells in a step: two kinds from good pieces, two from faulty
HARD_CELLS, SUSPECT_CELLS, CALM_SHARE = 8, 3, 0.75  # of each piece
NOISE = 0.6  # on each trait, whose own deviation is 1
REJECTS = 0.01  # the share of good pieces that the heads may add


@dataclass(frozen=True)
class Lesson:
    faults: Faults
    good: Tensor  # (N,) each piece's score, by the head that never saw it
    faulty: Tensor | None  # (F,) likewise, if there are enough to spare some


def fit_faults(examples: Examples, must_catch: Tensor) -> Lesson:
    """`must_catch` marks the faulty pieces that an earlier lesson caught."""
    good, faulty = examples.traits("good"), examples.traits("faulty")
    good_folds, faulty_folds = _folds(examples.good_groups), _folds(examples.faulty_groups)
    if not (spared := len(examples.faulty_groups.unique()) >= HEADS):
        faulty_folds = torch.full_like(faulty_folds, -1)
    with torch.random.fork_rng(devices=[]), one_thread():
        torch.manual_seed(0)
        faults = _teach(good, good_folds, faulty, examples.traits("relit"), faulty_folds, examples.marked)

    def held_out(traits: Tensor, folds: Tensor) -> Tensor:
        logits = faults.logits(Faults.with_context(traits))[torch.arange(len(traits)), ..., folds]
        return Faults.evidence(logits).amax(dim=(1, 2))

    fine, flawed = held_out(good, good_folds), held_out(faulty, faulty_folds)
    middle, limit = float(fine.median()), _limit(fine.numpy(), flawed.numpy() if spared else None)
    faults.floor, faults.limit = torch.tensor(2 * middle - limit), torch.tensor(limit)
    if must_catch.any():  # nothing is forgotten
        weakest = float(faults(faulty[must_catch]).amax(dim=(1, 2)).min())
        faults.limit = torch.lerp(faults.floor, faults.limit, float(np.clip(0.98 * weakest, 0.6, 1)))
    return Lesson(faults, faults.heat(fine), faults.heat(flawed) if spared else None)


def _limit(good: np.ndarray, faulty: np.ndarray | None) -> float:
    """A bound for new good pieces, moved a little towards the faulty ones if nearly all lie past it."""
    middle, upper = np.quantile(good, [0.5, UPPER])
    spread = max((upper - middle) / special.ndtri(UPPER), 0.3)
    bound = middle + spread * special.ndtri(1 - REJECTS) * np.sqrt(1 + 1 / len(good))
    bound = max(bound, np.quantile(good, 1 - 2 * REJECTS, method="lower") + 0.1 * spread)
    gap = 0 if faulty is None else (np.quantile(faulty, 0.1, method="lower") - bound) / 2
    return float(bound + np.clip(gap, 0, bound - middle))


def _folds(groups: Tensor) -> Tensor:
    return groups.unique(return_inverse=True)[1] % HEADS


def _teach(
    good: Tensor, good_folds: Tensor, faulty: Tensor, relit: Tensor, faulty_folds: Tensor, marked: Tensor
) -> Faults:
    cells = torch.cat([Faults.with_context(each).flatten(1, 2) for each in (good, faulty, relit)])
    folds, (_, count, traits) = torch.cat([good_folds, faulty_folds, faulty_folds]), cells.shape
    first = count * torch.arange(len(cells))[:, None]  # each piece's first row among all cells
    faults = Faults(
        hidden=torch.randn(traits, HEADS * UNITS) * 0.3 / traits**0.5,
        hidden_bias=torch.zeros(HEADS * UNITS),
        out=torch.randn(HEADS, UNITS) * 0.05,
        out_bias=torch.zeros(HEADS),
        floor=torch.tensor(0.0),
        limit=torch.tensor(1.0),
    )
    weights = [
        each.requires_grad_() for each in (faults.hidden, faults.hidden_bias, faults.out, faults.out_bias)
    ]
    optimiser = torch.optim.AdamW(weights, weight_decay=0.1, fused=True)
    truth = torch.cat([torch.ones(SUSPECT), torch.zeros(USUAL + HARD + CALM)])[:, None].expand(-1, HEADS)
    for step in range(ROUNDS * STEPS):
        if step % STEPS == 0:
            # The memory's heat is the first guess.
            odds = faults.logits(cells).mean(dim=2) if step else 1.5 * cells[..., traits // 2 - 1]
            hard = odds[: len(good)].topk(min(HARD_CELLS, count)).indices + first[: len(good)]
            # Chosen in the good pieces' light, and taught in both.
            own = (odds[-len(relit) :] - 1e3 * ~marked.flatten(1)).repeat(2, 1)
            strengths, suspect = own.topk(SUSPECT_CELLS)
            suspect, chances = suspect + first[len(good) :], ((strengths - strengths[:, :1]) / 2).exp()
            calm = odds[-len(relit) :].topk(int(CALM_SHARE * count), largest=False).indices.repeat(2, 1)
            calm = (calm + first[len(good) :]).flatten()
            calm = calm[~torch.isin(calm, suspect)]
        rows = torch.cat(
            [
                suspect.flatten()[torch.multinomial(chances.flatten(), SUSPECT, replacement=True)],
                torch.randint(len(good) * count, (USUAL,)),
                hard.flatten()[torch.randint(hard.numel(), (HARD,))],
                calm[torch.randint(len(calm), (CALM,))],
            ]
        )
        batch = cells.flatten(0, 1)[rows] + NOISE * torch.randn(len(rows), traits)
        seen = (folds[rows // count, None] != torch.arange(HEADS)).float()
        optimiser.param_groups[0]["lr"] = RATE * (1 - step / (ROUNDS * STEPS))
        with torch.enable_grad():
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(faults.logits(batch), truth, seen).backward()
        optimiser.step()
    return Faults(**{name: each.detach() for name, each in faults.state_dict().items()})
