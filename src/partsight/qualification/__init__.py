"""How often the verdicts are wrong, measured on labelled pieces that the model has never met."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from partsight._utils.text import counted, listed
from partsight.data.dataset import Dataset
from partsight.data.merging import merge
from partsight.data.reading import read_good_parts
from partsight.data.splitting.groups import find_groups
from partsight.errors import DatasetError, PartsightError
from partsight.evaluation.evaluating import Track, read_truth
from partsight.evaluation.metrics.matching import require_shared_class
from partsight.evaluation.provenance import read_provenance
from partsight.inspection.inspector import Inspector, load_inspector
from partsight.qualification.figures import Figures, count_errors
from partsight.qualification.targets import store_thresholds, threshold_for
from partsight.qualification.trials import Trial, object_scores, run_trial

PathLike = str | os.PathLike[str]
USUAL_TARGET = 0.01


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
    trials = [
        run_trial(inspector, dataset, sample) for sample in track([dataset.samples[row] for row in new])
    ]
    photographs = groups.photograph[new]
    trials = [
        replace(trial, photograph=int(number)) for trial, number in zip(trials, photographs, strict=True)
    ]

    target, thresholds = max_miss_rate or USUAL_TARGET, inspector.detector.thresholds
    scores = object_scores(inspector, dataset, trials)
    figures = count_errors(inspector, trials, scores, thresholds, target)
    notes = [*truth.notes, *_notes(inspector, dataset, trials, int(known.sum()), len(groups.videos))]
    proposed = None
    if max_miss_rate is not None:
        wanted = {name: threshold_for(own, target, thresholds[name]) for name, own in scores.items()}
        if unreachable := [name for name, value in wanted.items() if value is None]:
            notes.append(f"No threshold is shown to reach the target for {listed(unreachable)}; theirs stay.")
        thresholds |= {name: value for name, value in wanted.items() if value is not None}
        proposed = count_errors(inspector, trials, scores, thresholds, target)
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
