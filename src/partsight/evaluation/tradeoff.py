"""Escapes against false rejects, as the thresholds move together.

A limit multiplies the odds of each threshold. So it is the score at which a piece fails, and 1 is the model
as it stands. L: the limits that are tried.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from partsight._utils.text import counted
from partsight.evaluation.metrics.intervals import Rate, rate
from partsight.odds import scaled

LIMITS = 2 ** (np.arange(-7 * 64, 7 * 64 + 1) / 64)  # in steps of 1%
AS_IT_STANDS = len(LIMITS) // 2
BEARABLE = 10  # percent of the good pieces; no line could run with more of them held back
SHOWN = 7  # rows of a table


@dataclass(frozen=True)
class Point:
    limit: float
    escapes: Rate
    false_rejects: Rate
    in_use: bool


def at_limit(thresholds: Mapping[str, float], limit: float) -> dict[str, float]:
    if limit == 1:
        return dict(thresholds)
    return {name: round(float(scaled(threshold, limit)), 6) for name, threshold in thresholds.items()}


def from_counts(
    escaped: np.ndarray, faulty: np.ndarray, rejected: np.ndarray, good: int, in_use: float = 1
) -> list[Point]:
    """One point for each stretch of limits with the same counts. The arrays are (L,), around `in_use`."""
    counts, points = np.stack([escaped, faulty, rejected], axis=1).tolist(), []
    for (escapes, of, rejects), stretch in groupby(range(len(LIMITS)), key=counts.__getitem__):
        rows = list(stretch)
        # The middle leaves room on both sides. An open stretch has none, and stays as near to 1 as it can.
        stays = AS_IT_STANDS in rows or rows[0] == 0 or rows[-1] == len(LIMITS) - 1
        row = np.clip(AS_IT_STANDS, rows[0], rows[-1]) if stays else rows[len(rows) // 2]
        points.append(
            Point(in_use * float(LIMITS[row]), rate(escapes, of), rate(rejects, good), AS_IT_STANDS in rows)
        )
    return points


def from_scores(good: np.ndarray, faulty: np.ndarray) -> list[Point]:
    """For pieces that fail from the limit up."""
    passed_good, escaped = (np.searchsorted(np.sort(scores), LIMITS) for scores in (good, faulty))
    return from_counts(escaped, np.full(len(LIMITS), len(faulty)), len(good) - passed_good, len(good))


def auroc(good: np.ndarray, faulty: np.ndarray) -> float | None:
    """How often, in percent, a faulty piece scores above a good one. A tie counts half."""
    if not len(good) or not len(faulty):
        return None
    below = sum(np.searchsorted(np.sort(good), faulty, side).sum() for side in ("left", "right"))
    return float(50 * below / len(good) / len(faulty))


def as_it_stands(points: Sequence[Point]) -> Point:
    return next(point for point in points if point.in_use)


def best_within(points: Sequence[Point], escapes: int) -> Point:
    """The point with fewest false rejects of those with at most so many escapes, or else with fewest."""
    allowed = max(escapes, min(point.escapes.count for point in points))
    now = as_it_stands(points).limit
    return min(
        (point for point in points if point.escapes.count <= allowed),
        key=lambda point: (point.false_rejects.count, point.escapes.count, abs(np.log(point.limit / now))),
    )


def highlights(points: Sequence[Point]) -> list[Point]:
    """A few points that no other beats on both counts, and the model as it stands."""
    best = list(dict.fromkeys(best_within(points, count) for count in {p.escapes.count for p in points}))
    best.sort(key=lambda point: point.escapes.count)
    # The choice lies among the first few escapes.
    rows = np.geomspace(1, len(best), SHOWN - 1).round() - 1 if len(best) >= SHOWN else range(len(best))
    return sorted({as_it_stands(points), *(best[int(row)] for row in rows)}, key=lambda point: point.limit)


def fit_point(points: Sequence[Point], target: float) -> Point | None:
    """Where at most `target` percent escape and the false rejects are bearable, if there is such a limit."""
    within = [point.escapes.count for point in points if (point.escapes.rate or 0) <= target]
    best = best_within(points, max(within)) if within else None
    return best if best and (best.false_rejects.rate or 0) <= BEARABLE else None


def in_words(point: Point) -> str:
    """Such as "2 of 30 faulty pieces would pass and 4 of 200 good pieces would fail"."""
    errors = (point.escapes, "faulty piece", "pass"), (point.false_rejects, "good piece", "fail")
    return " and ".join(
        f"{share.count} of {counted(share.of, noun)} would {verb}" for share, noun, verb in errors if share.of
    )
