"""Each photograph is observed once, and kept so that it can be judged at any thresholds."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from partsight._utils.ahead import one_ahead
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.errors import ImageError
from partsight.evaluation.metrics import voc
from partsight.evaluation.metrics.matching import pair_up
from partsight.evaluation.thresholds import LOWEST_SCORE
from partsight.evaluation.tradeoff import LIMITS
from partsight.inspection.inspector import Inspector
from partsight.inspection.observation import Observation, Unknown
from partsight.inspection.record import VERDICTS, Cause
from partsight.inspection.verdict import Inspection

PASS, FAIL, UNINSPECTED = map(VERDICTS.index, ("pass", "fail", "uninspected"))

JudgeAt = Callable[[Observation, float], Inspection]  # at a factor on the limit in use


@dataclass(frozen=True)
class Trial:
    sample: Sample
    photograph: Hashable  # equal for copies
    faulty: bool  # as stated, or else by the rules, applied to its labels
    seen: Observation  # down to a low score


def read_ahead(inspector: Inspector, samples: Sequence[Sample]) -> Iterator[np.ndarray | ImageError]:
    def read(sample: Sample) -> np.ndarray | ImageError:
        try:
            return inspector.detector.read(sample.path)
        except ImageError as error:
            return error

    return one_ahead(map(read, samples))


def run_trial(
    inspector: Inspector,
    sample: Sample,
    rgb: np.ndarray | ImageError,
    photograph: Hashable,
    classes: tuple[str, ...],
) -> Trial:
    try:
        if isinstance(rgb, ImageError):
            raise rgb
        seen = inspector.observe(rgb, min_score=LOWEST_SCORE).without_heat()
    except ImageError as error:
        nothing = Detections.empty(inspector.detector.classes)
        seen = Observation(nothing, unusable=Unknown(str(error), Cause.UNREADABLE))
    labelled = Detections(sample.boxes, np.ones(len(sample.labels)), sample.labels, classes)[~sample.ignored]
    faulty = sample.truth == "faulty" if sample.truth else not inspector.allows(labelled, seen)
    return Trial(sample, photograph, faulty, seen)


def object_scores(inspector: Inspector, dataset: Dataset, trials: Sequence[Trial]) -> dict[str, np.ndarray]:
    """For each class that a rule counts, each object's score, in one inspected copy of each photograph."""
    if not inspector.detector.card.has_classes:  # an anomaly's box is too coarse to be matched to a label
        return {}
    usable = (trial for trial in reversed(trials) if trial.sample.labelled and not trial.seen.unusable)
    once = list({trial.photograph: trial for trial in usable}.values())
    # A hard object is a defect all the same, and the true verdict counts it.
    samples = (replace(trial.sample, difficult=np.zeros_like(trial.sample.difficult)) for trial in once)
    pairing = pair_up(dataset.with_samples(samples), [trial.seen.detections for trial in once])
    scores, names = voc.object_scores(pairing), np.array(pairing.classes, object)[pairing.object_labels]
    return {
        name: scores[(names == name) & ~pairing.crowd]
        for name in inspector.counted_classes
        if name in inspector.detector.classes
    }


def sweep(trials: Sequence[Trial], judge: JudgeAt) -> np.ndarray:
    """Each trial's verdict (rows) at each of LIMITS (columns)."""
    verdicts = np.empty((len(trials), len(LIMITS)), np.int8)
    for trial, row in zip(trials, verdicts, strict=True):
        state = cache(lambda column, seen=trial.seen: _state(judge(seen, float(LIMITS[column]))))
        _fill(row, state, 0, len(LIMITS) - 1)
    return verdicts


def _state(inspection: Inspection) -> tuple[int, Hashable]:
    """As objects drop out, a rule goes from too many, through holding, to too few, and never back."""
    rules = tuple((check.holds, bool(np.any(check.culprits))) for check in inspection.checks)
    return VERDICTS.index(inspection.verdict), rules


def _fill(row: np.ndarray, state: Callable[[int], tuple[int, Hashable]], first: int, last: int) -> None:
    """By bisection, since nothing changes between two limits with the same state."""
    if state(first) == state(last) or last - first == 1:
        row[first:last], row[last] = state(first)[0], state(last)[0]
    else:
        _fill(row, state, first, (first + last) // 2)
        _fill(row, state, (first + last) // 2, last)
