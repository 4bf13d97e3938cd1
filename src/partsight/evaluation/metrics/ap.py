"""Average precision, from the outcomes of one class's detections in descending score."""

import numpy as np

from partsight.evaluation.metrics.matching import Outcome


def precision_at_hits(outcomes: np.ndarray) -> np.ndarray:
    """For each hit, the highest precision reached at its recall or beyond."""
    places = np.flatnonzero(outcomes[outcomes != Outcome.IGNORED] == Outcome.HIT) + 1
    precision = np.arange(1, len(places) + 1) / places
    return np.maximum.accumulate(precision[::-1])[::-1]


def all_point_ap(outcomes: np.ndarray, objects: int) -> float:
    """The area under the curve. Each hit is one step of recall."""
    return float(precision_at_hits(outcomes).sum() / objects)


def sampled_ap(outcomes: np.ndarray, objects: int, recalls: np.ndarray) -> float:
    """The mean height of the curve at these recalls, with 0 for one that is never reached."""
    precision = precision_at_hits(outcomes)
    reached = np.arange(1, len(precision) + 1) / objects
    return float(np.append(precision, 0)[np.searchsorted(reached, recalls)].mean())
