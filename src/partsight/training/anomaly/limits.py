"""Where good pieces end: scales and limits, from each one's scores against the others."""

import numpy as np
import torch
from scipy import special
from torch import Tensor

from partsight.models.anomaly.network import Scale, gaussian, smooth

BY_PLACE = 0.8  # how far a cell's usual distance is its own, and not the whole frame's
PLACE_PIECES = 30  # from which a cell's spread is half its own
SPREAD = 0.2  # of the logarithm of good pieces' peaks, after scaling
PRIOR_PIECES = 3  # with that spread, so that a few pieces which happen to agree give no tight limit
UPPER = 0.85  # the quantile that measures the spread; odd pieces lie past it, and widen nothing


def fit_scale(distances: Tensor, sigma: float, by_place: float = BY_PLACE) -> Scale:
    """From the (N, H, W) distances of held-out good pieces."""
    means, spreads = (smooth(each, gaussian(1.5)) for each in (distances.mean(dim=0), distances.std(dim=0)))
    trust = len(distances) / (len(distances) + PLACE_PIECES) * bool(by_place)
    scale = Scale(
        usual=torch.lerp(means.mean(), means, by_place),
        spread=torch.lerp(spreads.mean(), spreads, trust).clamp(min=1e-3),
        kernel=gaussian(sigma),
        peak=torch.tensor(1.0),
        power=torch.tensor(1.0),
    )
    middle, spread = _middle_and_spread(scale.excess(distances).amax(dim=(1, 2)).numpy())
    scale.peak, scale.power = torch.tensor(np.exp(middle)).float(), torch.tensor(SPREAD / spread).float()
    return scale


def upper_limit(scores: np.ndarray, pieces: int, share: float) -> float:
    """What this share of new good pieces should exceed: a prediction bound on the scores' logarithms.

    Varied scenes have a longer tail than that assumes, so it never holds back over twice that share of
    these scores, and two more for odd pieces.
    """
    middle, spread = _middle_and_spread(scores, pieces)
    room = special.ndtri(1 - share) * np.sqrt(1 + 1 / pieces)
    shown = 1.01 * np.sort(scores)[max(0, len(scores) - 3 - int(2 * share * len(scores)))]
    return float(max(np.exp(middle + room * spread), shown))


def _middle_and_spread(scores: np.ndarray, pieces: int | None = None) -> tuple[float, float]:
    middle, upper = np.quantile(np.log(scores.clip(min=1e-6)), [0.5, UPPER])
    spread, pieces = (upper - middle) / special.ndtri(UPPER), pieces or len(scores)
    return float(middle), float(
        np.sqrt((pieces * spread**2 + PRIOR_PIECES * SPREAD**2) / (pieces + PRIOR_PIECES))
    )
