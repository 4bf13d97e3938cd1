"""Evaluate a model, or a file of anyone's detections, on labelled images."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

import numpy as np

from partsight._utils.ahead import one_ahead
from partsight._utils.files import atomic_write
from partsight._utils.guard import guard_outputs
from partsight._utils.text import counted
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.errors import ImageError, ModelError, PartsightError
from partsight.evaluation.alignment import read_detections
from partsight.evaluation.detections_file import is_detections
from partsight.evaluation.metrics.matching import detector_classes, require_shared_class
from partsight.evaluation.metrics.scoring import Scores, score
from partsight.evaluation.pieces import PieceScores, score_pieces, scores_by_truth
from partsight.evaluation.provenance import read_provenance
from partsight.evaluation.report import REPORT_FILE
from partsight.evaluation.truth import Folders, PathLike, Truth, as_anomalies, places_read, read_truth
from partsight.geometry.references import ReferenceSource
from partsight.runtime.detector import AP_MIN_SCORE, Detector, load, require_score
from partsight.runtime.model_folder import FILES

TIMED_IMAGES = 5

Track = Callable[[Sequence[Sample]], Iterable[Sample]]


@dataclass(frozen=True)
class Evaluation(Scores):
    split: str | None  # that all the images belong to, if there is one
    fps: float | None  # of `detect` on decoded images; None for a detections file
    known_images: int | None = None  # that trained or tuned the model, with copies; None if that is not known
    pieces: PieceScores | None = None  # of a model without classes


def evaluate(
    model_or_detections: PathLike | Detector,
    data: PathLike | Dataset | None = None,
    *,
    good: Folders = None,
    bad: Folders = None,
    min_score: float | None = None,
    images: PathLike | None = None,
    split: str | None = None,
    skip_bad: bool = False,
    unlabelled_good: bool = False,
    tile: int | None = None,
    reference: ReferenceSource | None = None,
    report: PathLike | None = None,
    track: Track = iter,
) -> Evaluation:
    """Score a model or a detections file.

    A Dataset is scored whole. A path is read with the options of `read_dataset`, and if it holds several
    splits and none is named, its test split is scored, or else val. A model without classes needs no labels,
    only folders of `good` and `bad` pieces.

    Precision and recall are taken at `min_score`; without it, at a model's own thresholds, or over all of
    a file's detections. A model's images pass through `track`, which may show progress.
    `report` names an HTML file to write, and `tile` and `reference` are as for `load`.
    """
    require_score(min_score)
    subject = open_subject(model_or_detections, tile, reference)
    if (good or bad) and (isinstance(subject, Path) or subject.card.has_classes):
        raise PartsightError(
            "Boxes of classes are scored against labels. For --good and --bad pieces, use qualify with rules."
        )
    if report is not None:
        guard_outputs((Path(report), REPORT_FILE), inputs=places_read(data, images, good, bad, reference))
    truth = read_truth(
        data,
        good=good,
        bad=bad,
        images=images,
        split=split,
        skip_bad=skip_bad,
        unlabelled_good=unlabelled_good,
    )
    if isinstance(subject, Detector) and not subject.card.has_classes:
        truth = as_anomalies(truth)
    result, found = assess(subject, truth, min_score, track)
    result = replace(result, notes=(*truth.notes, *result.notes))
    if report is not None:
        from partsight.evaluation.report import evaluated  # with Matplotlib, which takes half a second

        page = evaluated.page(subject, truth, found, result, result.known_images)
        with atomic_write(Path(report)) as draft:
            draft.write_bytes(page)
    return result


def assess(
    subject: Detector | Path, truth: Truth, min_score: float | None, track: Track
) -> tuple[Evaluation, list[Detections]]:
    """A subject's figures, and the detections in each image that they come from."""
    dataset, pieces = truth.dataset, None
    if isinstance(subject, Detector):
        if not subject.card.has_classes:
            dataset = as_anomalies(truth).dataset
        require_shared_class(dataset.classes, subject.classes)
        known, notes = _known_images(subject, dataset)
        found, fps = _run(subject, dataset, min_score, track)
        thresholds = subject.thresholds if min_score is None else dict.fromkeys(subject.classes, min_score)
        parts = subject.card.with_role("part")
        if not subject.card.has_classes:
            pieces = score_pieces(*scores_by_truth(dataset, found, thresholds))
    else:
        found, notes = read_detections(subject, dataset, truth.source)
        classes = dataset.classes + detector_classes(found)
        thresholds = {} if min_score is None else dict.fromkeys(classes, min_score)
        known, fps, parts = None, None, []

    scores = score(dataset, found, thresholds, parts)
    scores = replace(scores, notes=(*notes, *scores.notes))
    splits = {sample.split for sample in dataset.samples}
    split = splits.pop() if len(splits) == 1 else None
    return Evaluation(**vars(scores), split=split, fps=fps, known_images=known, pieces=pieces), found


def open_subject(
    subject: PathLike | Detector, tile: int | None = None, reference: ReferenceSource | None = None
) -> Detector | Path:
    """The model, or the path of the detections."""
    if reference is not None and (isinstance(subject, Detector) or is_detections(Path(subject))):
        raise PartsightError("References are given as a model's folder is opened. Leave out --reference.")
    if isinstance(subject, Detector):
        return subject
    path = Path(subject)
    if not path.exists():
        raise PartsightError(f"{path} does not exist. Give a model's folder or a detections file.")
    if path.name in FILES:
        raise PartsightError(f"{path} is one part of a model. Give the whole folder, {path.parent}.")
    return path if is_detections(path) else load(path, tile=tile, reference=reference)


def _known_images(detector: Detector, dataset: Dataset) -> tuple[int | None, list[str]]:
    """How many of the images the model has met, and a sentence if it has."""
    if detector.folder is None:
        return None, []
    try:
        trained, tuned, _ = map(len, read_provenance(detector.folder).sort(dataset))
    except ModelError as error:  # a model detects without that list, and so is scored without it
        return None, [f"Whether these images trained the model is not known: {error}"]
    if not trained + tuned:
        return 0, []
    met = " and ".join(f"{count} {verb}" for count, verb in ((trained, "trained"), (tuned, "tuned")) if count)
    return trained + tuned, [
        f"Of the {counted(len(dataset), 'image')}, {met} the model (copies included), so the figures are "
        f"{'' if trained else 'a little '}too good. Score it on new photographs."
    ]


def _run(
    detector: Detector, dataset: Dataset, min_score: float | None, track: Track
) -> tuple[list[Detections], float | None]:
    """Each image's detections down to a low score, and the frames per second at the scores in use."""
    lowest = min(AP_MIN_SCORE, *(detector.thresholds.values() if min_score is None else [min_score]))
    found, seconds = [], []
    pictures = one_ahead(detector.read(sample.path) for sample in dataset.samples)
    for sample, rgb in zip(track(dataset.samples), pictures, strict=True):
        try:
            found.append(_as_written(detector.detect_for_scoring(rgb, lowest)))
        except ImageError as error:
            raise ImageError(f"{sample.path}: {error}") from error
    # Apart, so that no decoding runs beside the clock.
    for sample in dataset.samples[:: math.ceil(len(dataset) / TIMED_IMAGES) or 1]:
        rgb, start = detector.read(sample.path), perf_counter()
        detector.detect(rgb, min_score=min_score)
        seconds.append(perf_counter() - start)
    return found, len(seconds) / sum(seconds) if seconds else None


def _as_written(found: Detections) -> Detections:
    """Rounded as `detect --json` rounds, so that a model and its output get the very same figures."""
    records = found.to_records()
    return replace(
        found,
        boxes=np.array([record["box"] for record in records]).reshape(-1, 4),
        scores=np.array([record["score"] for record in records]),
    )
