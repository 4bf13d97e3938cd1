"""How often the verdicts are wrong, measured on labelled pieces that the model has never met."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from partsight._utils.text import counted, listed
from partsight.data.dataset import Dataset, Sample
from partsight.data.merging import merge
from partsight.data.reading import read_good_parts
from partsight.data.splitting.duplicates import join_twins
from partsight.data.splitting.groups import find_groups, indices_by
from partsight.detections import Detections
from partsight.errors import DatasetError, ImageError, PartsightError
from partsight.evaluation.evaluating import Track, read_truth
from partsight.evaluation.metrics import voc
from partsight.evaluation.metrics.intervals import Rate, rate, samples_needed
from partsight.evaluation.metrics.matching import pair_up, require_shared_class
from partsight.evaluation.provenance import read_provenance
from partsight.evaluation.thresholds import LOWEST_SCORE
from partsight.inspection.inspector import Inspector, load_inspector
from partsight.qualification.targets import store_thresholds, threshold_for

PathLike = str | os.PathLike[str]
USUAL_TARGET = 0.01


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


@dataclass(frozen=True)
class Qualification(Figures):
    images: int
    pieces: int  # the images without those that the model has met, and with copies counted once
    known_images: int
    target: float  # percent
    proposed: Figures | None  # chosen on these very pieces, and so no evidence
    stored: bool
    notes: tuple[str, ...]
    model_sha256: str
    rules_sha256: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Trial:
    sample: Sample
    faulty: bool  # by the rules, applied to its labels
    complaint: str | None
    found: Detections  # down to a low score
    photograph: int = 0  # equal for copies


def qualify(
    model: PathLike,
    data: PathLike,
    rules: PathLike,
    *,
    good: PathLike | None = None,
    max_miss_rate: float | None = None,
    store: bool = False,
    images: PathLike | None = None,
    split: str | None = None,
    skip_bad: bool = False,
    unlabelled_good: bool = False,
    track: Track = iter,
) -> Qualification:
    """Measure a model and its rules. `max_miss_rate`, a share such as 0.02, also proposes thresholds."""
    if max_miss_rate is not None and not 1e-6 <= max_miss_rate < 1:
        raise PartsightError(f"--max-miss-rate is a share such as 0.02 or 2%, not {max_miss_rate:g}.")
    if store and max_miss_rate is None:
        raise PartsightError("--store needs --max-miss-rate, for which thresholds are proposed.")
    inspector, provenance = load_inspector(model, rules), read_provenance(Path(model))
    truth = read_truth(data, images=images, split=split, skip_bad=skip_bad, unlabelled_good=unlabelled_good)
    dataset = truth.dataset
    require_shared_class(dataset.classes, inspector.detector.classes)
    if good is not None:
        dataset = merge(
            [dataset, read_good_parts(Path(good), dataset.classes, skip_bad=skip_bad, to_train=False)]
        )

    groups = find_groups(dataset)
    known = provenance.knows(groups)
    if known.all():
        raise DatasetError(
            f"Every image of {data} trained or tuned {model}, or is a copy of one that did, so it can show "
            "nothing about new pieces. Give photographs of other pieces."
        )
    new = np.flatnonzero(~known)
    trials = [_try(inspector, dataset, sample) for sample in track([dataset.samples[row] for row in new])]
    # Good pieces in a fixture look alike. Faulty ones that do, with the same labels, are one photograph.
    photographs, faulty = groups.photograph[new], np.array([trial.faulty for trial in trials])
    photographs[faulty] = join_twins(groups.signatures[new][faulty], photographs[faulty])
    trials = [
        replace(trial, photograph=int(number)) for trial, number in zip(trials, photographs, strict=True)
    ]

    target, thresholds = max_miss_rate or USUAL_TARGET, inspector.detector.thresholds
    scores = _object_scores(inspector, dataset, trials)
    figures = _figures(inspector, trials, scores, thresholds, target)
    notes = [*truth.notes, *_notes(inspector, dataset, trials, int(known.sum()), len(groups.videos))]
    proposed = None
    if max_miss_rate is not None:
        wanted = {name: threshold_for(own, target, thresholds[name]) for name, own in scores.items()}
        if unreachable := [name for name, value in wanted.items() if value is None]:
            notes.append(f"No threshold is shown to reach the target for {listed(unreachable)}; theirs stay.")
        thresholds |= {name: value for name, value in wanted.items() if value is not None}
        proposed = _figures(inspector, trials, scores, thresholds, target)
        if store := store and thresholds != inspector.detector.thresholds:
            tuned_on = [trial.sample for trial in trials if len(trial.sample.labels)]
            store_thresholds(
                Path(model), thresholds, provenance.adding((), tuned_on, groups.signatures_by_path())
            )
    return Qualification(
        **vars(figures),
        images=len(dataset),
        pieces=figures.uninspected.of,
        known_images=int(known.sum()),
        target=100 * target,
        proposed=proposed,
        stored=store,
        notes=tuple(notes),
        model_sha256=inspector.model_sha256,
        rules_sha256=inspector.rules_sha256,
    )


def _try(inspector: Inspector, dataset: Dataset, sample: Sample) -> Trial:
    labelled = Detections(sample.boxes, np.ones(len(sample.labels)), sample.labels, dataset.classes)
    detector, faulty = inspector.detector, not inspector.judge(labelled).passed
    try:
        rgb = detector.read(sample.path)
        found = detector.detect(rgb, min_score=min(LOWEST_SCORE, *detector.thresholds.values()))
        return Trial(sample, faulty, inspector.complaint(rgb), found)
    except ImageError as error:
        return Trial(sample, faulty, str(error), Detections.empty(detector.classes))


def _object_scores(inspector: Inspector, dataset: Dataset, trials: Sequence[Trial]) -> dict[str, np.ndarray]:
    """For each class that a rule counts, each object's score, in one inspected copy of each photograph."""
    once = list({trial.photograph: trial for trial in reversed(trials) if not trial.complaint}.values())
    # A hard object is a defect all the same, and the true verdict counts it.
    samples = (replace(trial.sample, difficult=np.zeros_like(trial.sample.difficult)) for trial in once)
    pairing = pair_up(dataset.with_samples(samples), [trial.found for trial in once])
    scores, names = voc.object_scores(pairing), np.array(pairing.classes, object)[pairing.object_labels]
    ruled = [name for name in inspector.detector.classes if name not in inspector.unruled_classes]
    return {name: scores[(names == name) & ~pairing.crowd] for name in ruled}


def _figures(
    inspector: Inspector,
    trials: Sequence[Trial],
    scores: dict[str, np.ndarray],
    thresholds: dict[str, float],
    target: float,
) -> Figures:
    least = np.array([thresholds[name] for name in inspector.detector.classes])
    verdicts = [
        inspector.judge(trial.found[trial.found.scores >= least[trial.found.labels]], trial.complaint).verdict
        for trial in trials
    ]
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


def _notes(
    inspector: Inspector, dataset: Dataset, trials: Sequence[Trial], known: int, videos: int
) -> Iterator[str]:
    if known:
        yield f"Left out, as they or their copies trained or tuned the model: {counted(known, 'image')}."
    if copies := len(trials) - len({trial.photograph for trial in trials}):
        yield f"Counted once with the photograph that they copy: {counted(copies, 'image')}."
    if videos:
        yield (
            f"Some images are frames of {counted(videos, 'video')}. Frames of one piece are not separate "
            "samples, so the bounds are too narrow. Photograph each piece once."
        )
    if all(trial.faulty for trial in trials):
        yield "No piece here is good, so false rejects are not measured. Add good pieces with --good."
    if not any(trial.faulty for trial in trials):
        yield "No piece here breaks the rules, so escapes are not measured. Add faulty pieces."
    if any(trial.sample.crowd.any() for trial in trials):
        yield "A crowd region in the labels counts as one object in the true verdict."
    present = [name for name, count in zip(dataset.classes, dataset.class_counts(), strict=True) if count]
    if unruled := [name for name in present if not any(name in rule.label for rule in inspector.rules)]:
        yield f"No rule counts {listed(unruled)}, so a piece with those in its labels is taken as good."
