"""The errors at one set of thresholds, with their bounds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partsight.data.splitting.groups import indices_by
from partsight.evaluation.metrics.intervals import Rate, rate, samples_needed
from partsight.inspection.inspector import Inspector
from partsight.qualification.trials import Trial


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
    escaped_images: tuple[str, ...]
    rejected_images: tuple[str, ...]
    uninspected_images: tuple[str, ...]


def count_errors(
    inspector: Inspector,
    trials: Sequence[Trial],
    scores: dict[str, np.ndarray],
    thresholds: dict[str, float],
    target: float,
) -> Figures:
    verdicts = [inspector.judge(trial.seen, thresholds).verdict for trial in trials]
    pieces = indices_by((trial.photograph, trial.faulty) for trial in trials)
    totals = Counter(faulty for _, faulty in pieces)

    def judged(among: tuple[bool, ...], *wrong: str) -> tuple[Rate, tuple[str, ...]]:
        """A piece has a wrong verdict if any of its copies has."""
        erring = (
            [row for row in rows if verdicts[row] in wrong] for (_, f), rows in pieces.items() if f in among
        )
        names = tuple(trials[rows[0]].sample.name for rows in erring if rows)
        return rate(len(names), sum(totals[faulty] for faulty in among)), names

    # A piece that was not inspected shows nothing of what the model would have missed.
    escaped, inspected = judged((True,), "pass")[1], judged((True,), "pass", "fail")[1]
    escapes = rate(len(escaped), len(inspected))
    false_rejects, rejected = judged((False,), "fail")
    uninspected, unjudged = judged((True, False), "uninspected")
    classes = []
    for name, own in scores.items():
        missed = rate(int((~(own >= thresholds[name])).sum()), len(own))
        classes.append(
            ClassMisses(name, thresholds[name], missed, samples_needed(missed.count, missed.of, target))
        )
    return Figures(
        escapes=escapes,
        false_rejects=false_rejects,
        good_not_passed=judged((False,), "fail", "uninspected")[0],
        uninspected=uninspected,
        more_needed=samples_needed(escapes.count, escapes.of, target),
        classes=tuple(classes),
        escaped_images=escaped,
        rejected_images=rejected,
        uninspected_images=unjudged,
    )
