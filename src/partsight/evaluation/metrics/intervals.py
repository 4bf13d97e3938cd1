"""How far a rate that was counted on samples can be trusted."""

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
    too_few, enough = of - 1, max(of, 1)
    while _upper(errors, enough) > target:
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (middle, enough) if _upper(errors, middle) > target else (too_few, middle)
    return enough - of


def _upper(count: int, of: int) -> float:
    return float(betaincinv(count + 1, of - count, 1 - TAIL)) if count < of else 1
