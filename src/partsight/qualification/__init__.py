"""How often the verdicts are wrong, measured on pieces that the model has never met."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from partsight._utils.text import counted
from partsight.data.dataset import Dataset
from partsight.data.splitting.groups import find_groups
from partsight.errors import DatasetError, PartsightError
from partsight.evaluation.evaluating import Track
from partsight.evaluation.metrics.matching import require_shared_class
from partsight.evaluation.provenance import digest, read_provenance
from partsight.evaluation.tradeoff import Point, at_limit
from partsight.evaluation.truth import Folders, PathLike, Truth, as_anomalies, read_truth
from partsight.geometry.references import References, ReferenceSource
from partsight.inspection.inspector import Inspector, load_inspector
from partsight.inspection.record import Verdict
from partsight.qualification import findings
from partsight.qualification.figures import Figures, count_errors, trade_off
from partsight.qualification.targets import propose, store_thresholds, tunable_classes
from partsight.qualification.trials import Trial, object_scores, read_ahead, run_trial

USUAL_TARGET = 0.01


@dataclass(frozen=True)
class Qualification(Figures):
    images: int
    pieces: int  # the images without those that the model has met, and with copies counted once
    known_images: int
    left_out: dict[str, Verdict]  # the verdict on each image that is in no rate: a known one, or a copy
    target: float  # percent
    fit: bool | None  # for that escape rate; None if these pieces cannot tell
    conclusion: str
    tradeoff: tuple[Point, ...]
    tradeoff_classes: tuple[str, ...]  # that the rules' `limit` moves
    proposed: Figures | None  # chosen on these very pieces, and so no evidence
    stored: bool
    notes: tuple[str, ...]
    model_sha256: str
    rules_sha256: str | None
    references_sha256: str | None
    calibration_sha256: str | None
    engine: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def qualify(
    model: PathLike,
    data: PathLike | None = None,
    rules: PathLike | None = None,
    *,
    good: Folders = None,
    bad: Folders = None,
    reference: ReferenceSource | None = None,
    calibration: PathLike | None = None,
    max_miss_rate: float | None = None,
    store: bool = False,
    images: PathLike | None = None,
    split: str | None = None,
    skip_bad: bool = False,
    unlabelled_good: bool = False,
    track: Track = iter,
) -> Qualification:
    """Measure a model and its rules. `max_miss_rate`, a share such as 0.02, also proposes thresholds.

    `good` and `bad` are each a folder, or several, of pieces that are so whatever the rules say. A piece of
    `data` is faulty if its labels break the rules.
    """
    if max_miss_rate is not None and not 1e-6 <= max_miss_rate < 1:
        raise PartsightError(f"--max-miss-rate is a share such as 0.02 or 2%, not {max_miss_rate:g}.")
    if store and max_miss_rate is None:
        raise PartsightError("--store needs --max-miss-rate, for which thresholds are proposed.")
    inspector = load_inspector(model, rules, reference=reference, calibration=calibration)
    provenance = read_provenance(Path(model))
    truth = read_truth(
        data,
        good=good,
        bad=bad,
        images=images,
        split=split,
        skip_bad=skip_bad,
        unlabelled_good=unlabelled_good,
    )
    truth = _in_the_models_terms(truth, inspector)
    dataset, notes = truth.dataset, list(truth.notes)

    groups = find_groups(dataset)
    references = inspector.detector.locator.references if inspector.detector.locator else References()
    pictures = zip(track(dataset.samples), read_ahead(inspector, dataset.samples), strict=True)
    pieces = zip(pictures, groups.photograph.tolist(), strict=True)
    every = [run_trial(inspector, *picture, photograph, dataset.classes) for picture, photograph in pieces]
    is_known = provenance.knows(groups) | _are_references(dataset, references)
    trials, left_out = _counted(inspector, every, is_known)
    if not trials:
        raise DatasetError(
            f"Every image of {truth.name} trained or tuned {model}, or is a reference or a copy, so it can "
            "show nothing about new pieces. Give photographs of other pieces."
        )
    if known := len(dataset) - len(trials):
        why = "they are references, or " if references else ""
        why += "they or their copies trained or tuned the model"
        notes.append(f"Left out, as {why}: {counted(known, 'image')}.")
    if groups.videos:
        notes.append(
            f"Some images are frames of {counted(len(groups.videos), 'video')}. Frames of one piece are not "
            "separate samples, so the bounds are too narrow. Photograph each piece once."
        )
    target, limit = max_miss_rate or USUAL_TARGET, inspector.rule_set.limit
    scores = object_scores(inspector, dataset, trials)
    figures = count_errors(inspector, trials, scores, inspector.thresholds, target)
    at = cache(inspector.with_limit)
    points = trade_off(trials, lambda seen, factor: at(factor * limit).judge(seen), limit)
    notes += [
        *findings.on_causes(inspector, trials, figures),
        *findings.on_pieces(inspector, dataset, trials),
    ]
    proposed, stored = None, False
    if max_miss_rate is not None:
        proposal = propose(inspector, trials, scores, target)
        proposed = count_errors(inspector, trials, scores, proposal.thresholds, target)
        notes += findings.on_proposal(proposed, tunable_classes(inspector), 100 * target)
        changed = dict(proposal.thresholds.items() - inspector.thresholds.items())
        if stored := store and bool(changed):
            tuned_on = [trial.sample for trial in proposal.chosen_on]
            met = provenance.adding((), tuned_on, groups.signatures_by_path())
            # The model stores what the rules' limit then moves.
            changed |= at_limit(
                {name: changed[name] for name in changed.keys() & inspector.limited_classes}, 1 / limit
            )
            store_thresholds(Path(model), inspector.model_sha256, changed, met)
    fit, conclusion = findings.conclude(figures, points, 100 * target)
    return Qualification(
        **vars(figures),
        images=len(dataset),
        pieces=figures.uninspected.of,
        known_images=known,
        left_out=left_out,
        target=100 * target,
        fit=fit,
        conclusion=conclusion,
        tradeoff=tuple(points),
        tradeoff_classes=tuple(inspector.limited_classes),
        proposed=proposed,
        stored=stored,
        notes=tuple(notes),
        model_sha256=inspector.model_sha256,
        rules_sha256=inspector.rules_sha256,
        references_sha256=references.digest if references else None,
        calibration_sha256=inspector.calibration.sha256 if inspector.calibration else None,
        engine=inspector.detector.engine,
    )


def _counted(
    inspector: Inspector, every: Sequence[Trial], known: np.ndarray
) -> tuple[list[Trial], dict[str, Verdict]]:
    """The trials that count, and the verdict on each image that adds nothing to a rate.

    A faulty piece that passes always counts: it may resemble a known one only because its fault is small.
    """
    trials, left_out, met = [], {}, set()
    for trial, is_known in zip(every, known, strict=True):
        verdict = inspector.judge(trial.seen).verdict
        if trial.faulty and verdict == "pass":
            trial, is_known = replace(trial, photograph=digest(trial.sample)), False
        if is_known or (trial.photograph, trial.faulty) in met:
            left_out[trial.sample.name] = verdict
        if not is_known:
            trials.append(trial)
            met.add((trial.photograph, trial.faulty))
    return trials, left_out


def _are_references(dataset: Dataset, references: References) -> np.ndarray:
    """Such a piece is compared with itself."""
    if not references:
        return np.zeros(len(dataset), bool)
    digests = list(map(digest, dataset.samples))
    return np.isin(digests, [reference.sha256[: len(digests[0])] for reference in references])


def _in_the_models_terms(truth: Truth, inspector: Inspector) -> Truth:
    dataset, classes = truth.dataset, inspector.detector.classes
    if not inspector.detector.card.has_classes:
        return as_anomalies(truth)
    if all(sample.truth for sample in dataset.samples) and set(classes).isdisjoint(dataset.classes):
        return replace(truth, dataset=_without_labels(dataset))  # such as masks, which name no class
    require_shared_class(dataset.classes, classes)
    return truth


def _without_labels(dataset: Dataset) -> Dataset:
    bare = (sample.with_objects(np.zeros(len(sample.labels), bool)) for sample in dataset.samples)
    return replace(dataset, classes=(), samples=tuple(replace(sample, labelled=False) for sample in bare))
