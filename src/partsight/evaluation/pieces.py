"""Whole pieces, judged without a rules file: a piece fails if anything is found that good pieces lack."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from partsight.data.dataset import Dataset, Sample, Truth
from partsight.detections import Detections
from partsight.evaluation import tradeoff
from partsight.evaluation.metrics.intervals import Rate
from partsight.odds import odds


@dataclass(frozen=True)
class PieceScores:
    escapes: Rate
    false_rejects: Rate
    auroc: float | None
    tradeoff: tuple[tradeoff.Point, ...]


def is_good(sample: Sample) -> bool:
    """Said to be good, or labelled as holding nothing. Of a piece with objects, only rules can tell."""
    return sample.truth == "good" if sample.truth else sample.labelled and not _labels(sample)


def truth_of(sample: Sample, classes: Sequence[str], parts: Collection[str]) -> Truth | None:
    """As stated, or else by its labels. None for an assembly without a defect: it may still lack a part."""
    if sample.truth:
        return sample.truth
    if any(classes[label] not in parts for label in _labels(sample)):
        return "faulty"
    return "good" if sample.labelled and not parts else None


def classes_of_good_pieces(dataset: Dataset, parts: Collection[str]) -> set[str]:
    """The model's `parts`, and those that are labelled on a good piece."""
    labels = {label for sample in dataset.samples if is_good(sample) for label in _labels(sample)}
    return {*parts, *(dataset.classes[label] for label in labels)}


def piece_score(found: Detections, thresholds: Mapping[str, float]) -> float:
    """How near a piece comes to failing, by the classes that `thresholds` names. 1 is the limit."""
    limits = odds(np.array([thresholds.get(name, np.nan) for name in found.classes], float))
    return float(np.nanmax(odds(found.scores) / limits[found.labels], initial=0))


def score_pieces(good: Sequence[float], faulty: Sequence[float]) -> PieceScores:
    scores = np.array(good, float), np.array(faulty, float)
    points = tradeoff.from_scores(*scores)
    now = tradeoff.as_it_stands(points)
    return PieceScores(now.escapes, now.false_rejects, tradeoff.auroc(*scores), tuple(points))


def scores_by_truth(
    dataset: Dataset,
    found: Sequence[Detections],
    thresholds: Mapping[str, float],
    parts: Collection[str] = (),
) -> tuple[list[float], list[float]]:
    """The scores of the good and of the faulty pieces, by the classes that good pieces do not hold."""
    parts = classes_of_good_pieces(dataset, parts)
    defects = {name: threshold for name, threshold in thresholds.items() if name not in parts}
    good: list[float] = []
    faulty: list[float] = []
    for sample, detections in zip(dataset.samples, found, strict=True) if defects else ():
        shows_a_defect = any(dataset.classes[label] not in parts for label in _labels(sample))
        # In an assembly, a faulty piece may only lack a part, which takes a rule to see.
        if is_good(sample):
            good.append(piece_score(detections, defects))
        elif shows_a_defect or (sample.truth == "faulty" and not parts):
            faulty.append(piece_score(detections, defects))
    return good, faulty


def _labels(sample: Sample) -> list[int]:
    return sample.labels[~sample.ignored].tolist()
