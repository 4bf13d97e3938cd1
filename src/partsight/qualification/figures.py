"""The wrong verdicts, with their bounds. A piece has a wrong verdict if any of its copies has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from partsight.data.splitting.groups import indices_by
from partsight.evaluation import tradeoff
from partsight.evaluation.metrics.intervals import Rate, rate, samples_needed
from partsight.inspection.inspector import Inspector
from partsight.inspection.record import VERDICTS
from partsight.qualification.trials import FAIL, PASS, UNINSPECTED, JudgeAt, Trial, sweep


@dataclass(frozen=True)
class ClassMisses:
    name: str
    threshold: float
    missed: Rate
    more_needed: int  # objects, all found, that would show the target


@dataclass(frozen=True)
class Figures:
    """The errors at one set of thresholds. Each list names one image of every piece in its rate."""

    escapes: Rate  # of the faulty pieces that were inspected, those that passed
    false_rejects: Rate  # of the good pieces, those that failed
    good_not_passed: Rate  # those that failed or were not inspected
    uninspected: Rate  # of all pieces
    more_needed: int  # faulty pieces, none escaping, that would show the target
    classes: tuple[ClassMisses, ...]
    thresholds: dict[str, float]
    escaped_images: tuple[str, ...]
    rejected_images: tuple[str, ...]
    uninspected_images: tuple[str, ...]


def count_errors(
    inspector: Inspector,
    trials: Sequence[Trial],
    scores: Mapping[str, np.ndarray],
    thresholds: Mapping[str, float],
    target: float,
) -> Figures:
    verdicts = np.array([VERDICTS.index(inspector.judge(trial.seen, thresholds).verdict) for trial in trials])
    faulty, good = _pieces(trials, faulty=True), _pieces(trials, faulty=False)

    def judged(pieces: list[list[int]], *wrong: int) -> tuple[Rate, tuple[str, ...]]:
        erring = ([row for row in rows if verdicts[row] in wrong] for rows in pieces)
        names = tuple(trials[rows[0]].sample.name for rows in erring if rows)
        return rate(len(names), len(pieces)), names

    # A piece that was not inspected shows nothing of what the model would have missed.
    escapes, escaped = judged([rows for rows in faulty if (verdicts[rows] != UNINSPECTED).any()], PASS)
    false_rejects, rejected = judged(good, FAIL)
    uninspected, unjudged = judged(sorted(faulty + good), UNINSPECTED)
    classes = []
    for name, own in scores.items():
        missed = rate(int((~(own >= thresholds[name])).sum()), len(own))
        classes.append(
            ClassMisses(name, thresholds[name], missed, samples_needed(missed.count, missed.of, target))
        )
    return Figures(
        escapes=escapes,
        false_rejects=false_rejects,
        good_not_passed=judged(good, FAIL, UNINSPECTED)[0],
        uninspected=uninspected,
        more_needed=samples_needed(escapes.count, escapes.of, target),
        classes=tuple(classes),
        thresholds=dict(thresholds),
        escaped_images=escaped,
        rejected_images=rejected,
        uninspected_images=unjudged,
    )


def trade_off(trials: Sequence[Trial], judge: JudgeAt, in_use: float = 1) -> list[tradeoff.Point]:
    """The same escapes and false rejects, at each factor on the limit that is `in_use`."""
    verdicts = sweep(trials, judge)
    faulty, good = _pieces(trials, faulty=True), _pieces(trials, faulty=False)

    def count(pieces: list[list[int]], marked: np.ndarray) -> np.ndarray:
        return np.sum(
            [np.zeros(marked.shape[1], int), *(marked[rows].any(axis=0) for rows in pieces)], axis=0
        )

    escaped, inspected = count(faulty, verdicts == PASS), count(faulty, verdicts != UNINSPECTED)
    return tradeoff.from_counts(escaped, inspected, count(good, verdicts == FAIL), len(good), in_use)


def _pieces(trials: Sequence[Trial], *, faulty: bool) -> list[list[int]]:
    """The trials of each good, or each faulty, piece."""
    copies = indices_by((trial.photograph, trial.faulty) for trial in trials)
    return [rows for (_, truth), rows in copies.items() if truth == faulty]
