"""How far good pieces differ from their reference, how much of them is in view, and how their size varies."""

from collections.abc import Mapping, Sequence

import numpy as np

from partsight.geometry.difference import TIGHTEST, DifferenceLimits, compare
from partsight.geometry.fit import Fit
from partsight.geometry.frame_quality import unusable

MARGIN = 1.15
ENOUGH_PIECES = 3  # to tighten a limit
LEAST_TOLERANCE, TOLERANCE_OF_ONE = 0.02, 0.05  # of a length; the second shrinks with the number of pieces
# A piece is odd if it is so many times beyond the usual one, and beyond what noise or a nudge would cause.
USUAL, ODD = 0.7, 2.5
HARMLESS = {"unseen": 0.1, "stretch": 0.04, **{name: 2 * least for name, least in TIGHTEST.items()}}
WHY_ODD = {
    "unusable": "It is dark, blinded or blurred",
    "unseen": "Too little of it is in view",
    "stretch": "It has another size",
}

Measures = Mapping[str, float]


def measure_piece(rgb: np.ndarray, fit: Fit, ignored: Sequence[np.ndarray] = ()) -> Measures:
    """The greatest value of each measure of the difference, and where and how large the piece is."""
    peaks = {name: float(each.max()) for name, each in compare(rgb, fit, ignored).measures.items()}
    least, most = fit.stretches.min(), fit.stretches.max()
    return peaks | {
        "unusable": bool(unusable(rgb, fit)),
        "unseen": 1 - fit.share_in_view(),
        "least": least,
        "most": most,
    }


def odd_pieces(pieces: Sequence[Measures]) -> list[str | None]:
    """For each piece, why it must not set a limit, if it must not."""
    size = np.median([(each["least"] + each["most"]) / 2 for each in pieces] or [1])
    pieces = [{**each, "stretch": max(each["most"] / size - 1, 1 - each["least"] / size)} for each in pieces]
    varying = [each for each in pieces if _varies(each)] or pieces
    reasons: list[str | None] = [None] * len(pieces)
    for name in dict.fromkeys([*WHY_ODD, *HARMLESS]) if pieces else ():
        most = max(
            ODD * np.quantile([float(each[name]) for each in varying], USUAL, method="lower"),
            HARMLESS.get(name, 0),
        )
        why = WHY_ODD.get(name, "It differs from the reference far more than the others")
        reasons = [
            reason or (why if each[name] > most else None)
            for reason, each in zip(reasons, pieces, strict=True)
        ]
    return reasons


def difference_limits(pieces: Sequence[Measures]) -> DifferenceLimits:
    """Limits a safe margin above what these good pieces show, be that tighter or looser than the defaults."""
    limits, varying = dict(DifferenceLimits()), [each for each in pieces if _varies(each)]
    # A piece that moves may be half as far out of the frame again.
    limits["in_view"] = round(max(1 - 1.5 * max((each["unseen"] for each in pieces), default=0), 0), 2)
    for name in TIGHTEST if varying else ():
        # The fewer the pieces, the further the next may lie beyond them. Among many, one odd one is let go.
        usual = np.quantile([each[name] for each in varying], 0.99, method="higher")
        limit = round(max(float(usual) * (MARGIN + 2 / (len(varying) + 2)), TIGHTEST[name]), 2)
        if len(varying) >= ENOUGH_PIECES or limit > (limits[name] or np.inf):
            limits[name] = limit
    return DifferenceLimits(**limits)


def stretch_limits(stretches: Sequence[np.ndarray]) -> tuple[float, float] | None:
    """The least and most size of a good piece: twice as far from their middle as these pieces lie."""
    if not stretches:
        return None
    # An odd piece has no say, also where it is a labelled one that nothing has screened.
    apart = abs(np.divide(stretches, np.median(stretches)) - 1).max(axis=1)
    usual = np.array(stretches)[apart <= max(ODD * np.quantile(apart, USUAL), HARMLESS["stretch"])]
    least, most = usual.min(), usual.max()
    middle = (least + most) / 2
    reach = max(most - least, middle * (LEAST_TOLERANCE + TOLERANCE_OF_ONE / len(stretches)))
    return round(float(max(middle - reach, least / 2)), 4), round(float(middle + reach), 4)


def _varies(piece: Measures) -> bool:
    """The reference itself shows nothing of how pieces vary."""
    return piece["spot"] > 2
