"""Score several models and detections files on the same labelled images."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from partsight.data.dataset import Dataset
from partsight.detections import Detections
from partsight.errors import DatasetError, ModelError, PartsightError
from partsight.evaluation.evaluating import Evaluation, Track, assess, require_score
from partsight.evaluation.metrics.matching import require_shared_class
from partsight.evaluation.truth import Truth, as_anomalies
from partsight.runtime.detector import Detector

# A file made for scoring goes down to 0.001 or so, and drawn whole would bury the photograph.
FILE_MIN_SCORE = 0.25


@dataclass(frozen=True, eq=False)
class ScoredSubject:
    name: str
    scores: Evaluation
    dataset: Dataset  # as it was scored: to a model without classes, every object is an anomaly
    shown: list[Detections]  # for each image, those that a picture shows
    shown_from: float | None  # the least score among them; None for a model's own thresholds


@dataclass(frozen=True, eq=False)
class ModelComparison:
    truth: Truth
    candidates: tuple[ScoredSubject, ...]
    without_curves: tuple[str, ...] = ()  # models with no training history, if pictures were asked for

    def to_json(self) -> dict[str, Any]:
        subjects = [{"name": candidate.name, **candidate.scores.to_json()} for candidate in self.candidates]
        return {"subjects": subjects, "notes": list(self.truth.notes)}


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each path's last part, behind as many folders as tell it from the others."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100, links keep their names
    names = []
    for path in whole:
        if whole.count(path) > 1:
            raise PartsightError(f"{path} is given twice. Name each model or file once.")
        others = [other.parts for other in whole if other != path]
        depth = 1
        while any(other[-depth:] == path.parts[-depth:] for other in others):
            depth += 1
        names.append(Path(*path.parts[-depth:]).as_posix())
    return names


def score_subjects(
    subjects: dict[str, Detector | Path], truth: Truth, min_score: float | None, track: Callable[[str], Track]
) -> ModelComparison:
    """Give each subject the figures that `evaluate` would. Models run one at a time, to be timed fairly."""
    require_score(min_score)
    files = {name: subject for name, subject in subjects.items() if isinstance(subject, Path)}
    models = {name: subject for name, subject in subjects.items() if isinstance(subject, Detector)}
    truths = {
        name: truth if model.card.has_classes else as_anomalies(truth) for name, model in models.items()
    }

    # Whatever can be refused is refused before the first model spends minutes on the images.
    for name, model in models.items():
        with _blaming(name):
            require_shared_class(truths[name].dataset.classes, model.classes)
    candidates = {}
    for name, subject in (files | models).items():
        with _blaming(name):
            scores, found = assess(subject, truth, min_score, track(name))
        least = FILE_MIN_SCORE if min_score is None and name in files else min_score
        shown = [_shown(each, subject, least) for each in found]
        candidates[name] = ScoredSubject(name, scores, truths.get(name, truth).dataset, shown, least)
    return ModelComparison(truth, tuple(candidates[name] for name in subjects))


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Say which of the subjects an error is about."""
    try:
        yield
    except (DatasetError, ModelError) as error:
        raise type(error)(f"{name} cannot be compared. {error}") from error


def _shown(found: Detections, subject: Detector | Path, min_score: float | None) -> Detections:
    if min_score is not None:
        return found[found.scores >= min_score]
    assert isinstance(subject, Detector)
    thresholds = np.array([subject.thresholds[name] for name in found.classes])
    return found[found.scores >= thresholds[found.labels]]
