"""Choose the score from which each class's detections are reported."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import expit, logit

from partsight.boxes import iou
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.evaluation.metrics import voc
from partsight.evaluation.metrics.matching import Outcome, Pairing, pair_up
from partsight.evaluation.pieces import classes_of_good_pieces, is_good, piece_score, scores_by_truth

LOWEST_SCORE = 0.01  # detections below this need not be given, and no threshold lies below it
WITHOUT_EVIDENCE = 0.5
MIN_OBJECTS = 10  # for a class to get a threshold of its own
LIKELY_BEST = 0.99  # an F1 above this is partly luck, and would leave no standard error

SHIFTS = np.linspace(-1.5, 3, 91)  # tried on all thresholds together, in log-odds
# In log-odds: a score on one side of a threshold warns of the next, on the other. Few warn from further off.
LEAST_BLUR, BLUR_OF_ONE = 0.25, 1.0
LEAST_POINTING = 0.1  # IoU
MOST_HITS_LOST = 0.04  # to spare good pieces; a miss is the graver error
PRIOR_GOOD_PIECES = 10  # taken to pass, so that one of three does not count as a third


def choose_thresholds(
    dataset: Dataset, found: Sequence[Detections], parts: Collection[str] = ()
) -> dict[str, float]:
    """A threshold for each class that gives a high F1 on these validation images, with room to spare.

    A class that has few objects here, or is never found, takes the threshold of all classes together.
    Where there are images of good pieces, the thresholds then move to where pieces are judged best.
    `parts` are the classes that good pieces may hold.
    """
    pairing = pair_up(dataset, found, parts)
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
    _, faulty = scores_by_truth(pieces, [found[row] for row in unboxed], thresholds, parts)
    parts = classes_of_good_pieces(dataset, parts)
    for sample, detections in zip(dataset.samples, found, strict=True):
        faulty += _object_scores(sample, dataset.classes, detections, thresholds, parts)
    odds = logit(np.array(list(thresholds.values())))
    shift = _shift_for_pieces(odds, pairing, outcomes, good, np.array(faulty))
    # It is a false part that lets a faulty assembly pass, so a part's threshold never falls.
    is_part = np.isin(pairing.classes, list(parts))
    moved = expit(odds + np.where(is_part, max(shift, 0), shift)).clip(min=LOWEST_SCORE)
    return dict(zip(thresholds, moved.round(4).tolist(), strict=True))


def _object_scores(
    sample: Sample, classes: Sequence[str], found: Detections, thresholds: dict[str, float], parts: set[str]
) -> list[float]:
    """Any defect's box on a defect fails the piece, however badly it fits. A part needs its own class."""
    defects = {name: threshold for name, threshold in thresholds.items() if name not in parts}
    names = [classes[label] for label in sample.labels[~sample.ignored]]
    pointing = (iou(box[None], found.boxes)[0] >= LEAST_POINTING for box in sample.boxes[~sample.ignored])
    return [
        piece_score(found[near], {name: thresholds[name]} if name in parts else defects)
        for name, near in zip(names, pointing, strict=True)
    ]


def _shift_for_pieces(
    odds: np.ndarray, pairing: Pairing, outcomes: np.ndarray, good: np.ndarray, faulty: np.ndarray
) -> float:
    """F1 is content with one false alarm in twenty objects, but each of those rejects a whole good piece.

    And where a few objects stand far above the good pieces, it leaves no room for a fainter one. So a point
    of good pieces rejected is weighed against a point of objects missed. There are too few good pieces to do
    that for each class. `faulty` has a piece's score for each object, and each faulty piece without boxes.
    """
    margins, alarms = logit(pairing.scores) - odds[pairing.labels], outcomes == Outcome.FALSE_ALARM
    worst = np.full(max(good.max(), pairing.images.max()) + 1, -np.inf)
    np.maximum.at(worst, pairing.images[alarms], margins[alarms])
    wanted = np.log(faulty.clip(min=1e-9))
    gain = _expected_over(wanted) / len(wanted) - _expected_over(worst[good]) / (
        len(good) + PRIOR_GOOD_PIECES
    )

    hits, wrong = (wanted >= SHIFTS[:, None]).sum(axis=1), _expected_over(margins[alarms])
    counts, now = hits + wrong + len(wanted), np.abs(SHIFTS).argmin()
    f1 = 2 * hits / counts
    # Lower thresholds must not spoil the counts, nor higher ones lose many objects.
    counts_hold = f1 >= f1[now] - 2 * _standard_error(f1[now], counts[now])
    allowed = np.where(SHIFTS < 0, counts_hold, hits >= (1 - MOST_HITS_LOST) * hits[now])
    # Without a score near the thresholds, a gain of next to nothing is no reason to leave them.
    return float(SHIFTS[np.where(allowed, gain - 0.003 * np.abs(SHIFTS), -np.inf).argmax()])


def _expected_over(margins: np.ndarray) -> np.ndarray:
    """For each shift, how many of as many new scores would lie above it."""
    return expit(
        (margins - SHIFTS[:, None]) / max(LEAST_BLUR, BLUR_OF_ONE / max(1, len(margins)) ** 0.5)
    ).sum(axis=1)


def _standard_error(f1: float, count: int) -> float:
    likely = min(f1, LIKELY_BEST)
    return float(np.sqrt(likely * (1 - likely) / count))


def _middle_of_plateau(scores: np.ndarray, hits: np.ndarray, objects: int) -> float:
    """The middle of the thresholds whose F1 cannot be told from the best. Scores descend.

    The very best F1 lies just under one lucky detection's score, which new images will not repeat.
    """
    # Any threshold in gap n, between detection n and the next, reports the same detections.
    gaps = scores - np.append(scores[1:], LOWEST_SCORE)
    reported = np.arange(1, len(scores) + 1)
    f1 = np.where(gaps > 0, 2 * hits.cumsum() / (reported + objects), 0)  # no threshold parts equal scores

    best = f1.max()
    standard_error = _standard_error(best, reported[f1.argmax()] + objects)
    # The plateau may be in pieces. Half of their total length lies on each side of the result.
    lengths = np.where(f1 >= best - 2 * standard_error, gaps, 0).cumsum()
    half = lengths[-1] / 2
    gap = np.searchsorted(lengths, half)
    return round(float(scores[gap] - gaps[gap] + lengths[gap] - half), 4)
