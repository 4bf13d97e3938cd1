"""Choose the score from which each class's detections are reported."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import expit, logit

from partsight.data.dataset import Dataset
from partsight.detections import Detections
from partsight.evaluation.metrics import voc
from partsight.evaluation.metrics.matching import Outcome, Pairing, pair_up
from partsight.evaluation.pieces import is_good, scores_by_truth

LOWEST_SCORE = 0.01  # detections below this need not be given, and no threshold lies below it
WITHOUT_EVIDENCE = 0.5
MIN_OBJECTS = 10  # for a class to get a threshold of its own
LIKELY_BEST = 0.99  # an F1 above this is partly luck, and would leave no standard error

RISES = np.linspace(0, 3, 61)  # tried on all thresholds together, in log-odds
BLUR = 0.25  # in log-odds: a false alarm just under a threshold warns of the next one, just over it
MOST_HITS_LOST = 0.04  # to spare good pieces; a miss is the graver error
PRIOR_GOOD_PIECES = 10  # taken to pass, so that one of three does not count as a third


def choose_thresholds(
    dataset: Dataset, found: Sequence[Detections], held: Collection[str] = ()
) -> dict[str, float]:
    """A threshold for each class that gives a high F1 on these validation images, with room to spare.

    A class that has few objects here, or is never found, takes the threshold of all classes together.
    Where there are images of good pieces, the thresholds then rise as far as that pays in pieces passed.
    `held` is as for `pair_up`.
    """
    pairing = pair_up(dataset, found, held)
    outcomes = voc.match(pairing)
    counts = voc.object_counts(pairing)
    counted = (outcomes != Outcome.IGNORED) & (pairing.scores > LOWEST_SCORE)
    scores, labels, hits = pairing.scores[counted], pairing.labels[counted], outcomes[counted] == Outcome.HIT

    pooled = _middle_of_plateau(scores, hits, counts.sum()) if hits.any() else WITHOUT_EVIDENCE
    thresholds = dict.fromkeys(pairing.classes, pooled)
    for name, objects, own in zip(pairing.classes, counts, pairing.by_class(labels), strict=True):
        if objects >= MIN_OBJECTS and hits[own].any():
            thresholds[name] = _middle_of_plateau(scores[own], hits[own], objects)
    good = np.flatnonzero([is_good(sample) for sample in dataset.samples])
    if not (len(good) and hits.any()):
        return thresholds
    unboxed = [row for row, sample in enumerate(dataset.samples) if not sample.labelled]
    pieces = dataset.with_samples(dataset.samples[row] for row in unboxed)
    _, faulty = scores_by_truth(pieces, [found[row] for row in unboxed], thresholds, held)
    return _sparing_good_pieces(thresholds, pairing, outcomes, good, np.array(faulty))


def _sparing_good_pieces(
    thresholds: dict[str, float], pairing: Pairing, outcomes: np.ndarray, good: np.ndarray, faulty: np.ndarray
) -> dict[str, float]:
    """F1 is content with one false alarm in twenty objects, but each of those rejects a whole good piece.

    So a point of good pieces rejected is weighed against a point of objects missed. There are too few
    good pieces to do that for each class. `faulty` has the scores of faulty pieces without boxes, each of
    which counts as one object.
    """
    odds = logit(np.array(list(thresholds.values())))
    margins = logit(pairing.scores) - odds[pairing.labels]
    hits = (margins[outcomes == Outcome.HIT] >= RISES[:, None]).sum(axis=1)
    hits += (faulty >= np.exp(RISES)[:, None]).sum(axis=1)
    alarms = outcomes == Outcome.FALSE_ALARM
    worst = np.full(max(good.max(), pairing.images.max()) + 1, -np.inf)
    np.maximum.at(worst, pairing.images[alarms], margins[alarms])
    rejected = expit((worst[good] - RISES[:, None]) / BLUR).sum(axis=1) / (len(good) + PRIOR_GOOD_PIECES)
    gain = hits / (voc.object_counts(pairing).sum() + len(faulty)) - rejected
    # Without a false alarm near the thresholds, a gain of next to nothing is no reason to leave them.
    worth = np.where(hits >= (1 - MOST_HITS_LOST) * hits[0], gain - 0.003 * RISES, -np.inf)
    return dict(zip(thresholds, expit(odds + RISES[worth.argmax()]).round(4).tolist(), strict=True))


def _middle_of_plateau(scores: np.ndarray, hits: np.ndarray, objects: int) -> float:
    """The middle of the thresholds whose F1 cannot be told from the best. Scores descend.

    The very best F1 lies just under one lucky detection's score, which new images will not repeat.
    """
    # Any threshold in gap n, between detection n and the next, reports the same detections.
    gaps = scores - np.append(scores[1:], LOWEST_SCORE)
    reported = np.arange(1, len(scores) + 1)
    f1 = np.where(gaps > 0, 2 * hits.cumsum() / (reported + objects), 0)  # no threshold parts equal scores

    best = f1.max()
    likely = min(best, LIKELY_BEST)
    standard_error = np.sqrt(likely * (1 - likely) / (reported[f1.argmax()] + objects))
    # The plateau may be in pieces. Half of their total length lies on each side of the result.
    lengths = np.where(f1 >= best - 2 * standard_error, gaps, 0).cumsum()
    half = lengths[-1] / 2
    gap = np.searchsorted(lengths, half)
    return round(float(scores[gap] - gaps[gap] + lengths[gap] - half), 4)
