"""Choose the score from which each class's detections are reported."""

from collections.abc import Sequence

import numpy as np

from partsight.data.dataset import Dataset
from partsight.detections import Detections
from partsight.evaluation import voc
from partsight.evaluation.pairing import Outcome, pair_up

LOWEST_SCORE = 0.01  # detections below this need not be given, and no threshold lies below it
WITHOUT_EVIDENCE = 0.5
MIN_OBJECTS = 10  # for a class to get a threshold of its own


def choose_thresholds(dataset: Dataset, found: Sequence[Detections]) -> dict[str, float]:
    """A threshold for each class that gives a high F1 on these validation images, with room to spare.

    A class that has few objects here, or is never found, takes the threshold of all classes together.
    """
    pairing = pair_up(dataset, found)
    outcomes = voc.match(pairing)
    counts = voc.object_counts(pairing)
    counted = (outcomes != Outcome.IGNORED) & (pairing.scores > LOWEST_SCORE)
    scores, labels, hits = pairing.scores[counted], pairing.labels[counted], outcomes[counted] == Outcome.HIT

    pooled = _middle_of_plateau(scores, hits, counts.sum()) if hits.any() else WITHOUT_EVIDENCE
    thresholds = dict.fromkeys(pairing.classes, pooled)
    for name, objects, own in zip(pairing.classes, counts, pairing.by_class(labels), strict=True):
        if objects >= MIN_OBJECTS and hits[own].any():
            thresholds[name] = _middle_of_plateau(scores[own], hits[own], objects)
    return thresholds


def _middle_of_plateau(scores: np.ndarray, hits: np.ndarray, objects: int) -> float:
    """The middle of the thresholds whose F1 cannot be told from the best. Scores descend.

    The very best F1 lies just under one lucky detection's score, which new images will not repeat.
    """
    # Any threshold in gap n, between detection n and the next, reports the same detections.
    gaps = scores - np.append(scores[1:], LOWEST_SCORE)
    reported = np.arange(1, len(scores) + 1)
    f1 = np.where(gaps > 0, 2 * hits.cumsum() / (reported + objects), 0)  # no threshold parts equal scores

    best = f1.max()
    standard_error = np.sqrt(best * (1 - best) / (reported[f1.argmax()] + objects))
    # The plateau may be in pieces. Half of their total length lies on each side of the result.
    lengths = np.where(f1 >= best - 2 * standard_error, gaps, 0).cumsum()
    half = lengths[-1] / 2
    gap = np.searchsorted(lengths, half)
    return round(float(scores[gap] - gaps[gap] + lengths[gap] - half), 4)
