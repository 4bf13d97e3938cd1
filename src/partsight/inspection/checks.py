"""What one check made of one piece: it holds, it is broken, or its answer is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from partsight.geometry.piece_finder import SECOND_PIECE
from partsight.inspection.observation import Placement, Unknown
from partsight.inspection.record import Cause, Value
from partsight.inspection.regions import Region

MOST_SCORE = 1e6


@dataclass(frozen=True, eq=False)
class Check:
    """Masks are over all the objects of the piece."""

    title: str
    holds: bool  # on what was found, which settles nothing if it is `unknown`
    finding: str
    nearness: float  # to breaking, where 1 is the limit
    value: Value = None  # the count, the sizes or the distance
    culprits: Any = False  # a mask: the objects that broke it, which a missing one cannot be
    sized: Any = False  # a mask: the objects whose unseen part could change the answer
    spare: int = 0  # how many of those it could bear
    needs: Sequence[Region | None] = (None,)  # what must be in view; None is the whole piece
    shape: np.ndarray | Region | None = field(default=None, repr=False)  # to draw: a region, or two ends
    caption: str = ""  # of that shape
    cause: int = Cause.NONE  # the rule's number, or a `Cause`
    unknown: Unknown | None = None

    @property
    def broken(self) -> bool:
        return not self.holds and not self.unknown

    @property
    def score(self) -> float:
        """The nearness to four decimals, under 1 exactly if it holds."""
        rounded = round(min(self.nearness, MOST_SCORE), 4)
        return min(rounded, 0.9999) if self.holds else max(rounded, 1.0)

    def __str__(self) -> str:
        return f"{self.title}: {self.finding}"


def piece_size(placement: Placement | None) -> list[Check]:
    """Locating takes a piece's size and shape out, so no comparison would notice them."""
    if placement is None or placement.stretch_limits is None:
        return []
    least, most = placement.stretch_limits
    nearness = abs(2 * placement.stretches - least - most) / (most - least)
    worst = placement.stretches[nearness.argmax()]
    finding = f"measured {worst:.3f} times the reference, expected {least:.3f} to {most:.3f}"
    return [
        Check("size of the piece", nearness.max() < 1, finding, float(nearness.max()), cause=Cause.PIECE_SIZE)
    ]


def way_round(turn: tuple[float, float] | None) -> list[Check]:
    """Finding the piece takes its turn out too."""
    if turn is None:
        return []
    degrees, most = turn
    finding = f"turned by {degrees:.0f} degrees, expected at most {most:.0f}"
    return [
        Check("way round of the piece", degrees < most, finding, degrees / most, cause=Cause.PIECE_TURNED)
    ]


def one_piece(beside: float) -> list[Check]:
    """A second piece is an anomaly too, but a rule may allow those."""
    finding, nearness = f"something of {beside:.0%} of its area lies beside it", beside / SECOND_PIECE
    return [Check("one piece", False, finding, nearness, cause=Cause.SECOND_PIECE)] if nearness >= 1 else []
