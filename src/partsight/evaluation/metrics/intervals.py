"""How far a rate that was counted on samples can be trusted."""

from bisect import bisect_left
from dataclasses import dataclass

from scipy.special import betaincinv

TAIL = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class Rate:
    """`count` out of `of`, with Clopper and Pearson's exact bounds. All three figures are in percent."""

    count: int
    of: int
    rate: float | None
    low: float
    high: float

    @property
    def bounds(self) -> str:
        return f"{self.low:.1f} to {self.high:.1f}"


def rate(count: int, of: int) -> Rate:
    low = float(betaincinv(count, of - count + 1, TAIL)) if count else 0
    return Rate(count, of, 100 * count / of if of else None, 100 * low, 100 * _upper(count, of))


def samples_needed(errors: int, of: int, target: float) -> int:
    """How many more samples, all without error, would bring the upper bound down to the share `target`."""
    enough = max(of, 1)
    while _upper(errors, enough) > target:
        enough *= 2
    return bisect_left(range(of, enough), True, key=lambda samples: _upper(errors, samples) <= target)


def _upper(count: int, of: int) -> float:
    return float(betaincinv(count + 1, of - count, 1 - TAIL)) if count < of else 1
