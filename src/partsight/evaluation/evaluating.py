"""Evaluate a model, or a file of anyone's detections, on labelled images."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

import numpy as np

from partsight._utils.files import atomic_write
from partsight._utils.guard import Kind, guard_outputs
from partsight.data.dataset import Dataset, Sample
from partsight.data.reading import read_dataset
from partsight.data.reading.layout import places_of
from partsight.detections import Detections
from partsight.errors import PartsightError
from partsight.evaluation.alignment import align
from partsight.evaluation.detections_file import read_entries
from partsight.evaluation.metrics.matching import detector_classes, require_shared_class
from partsight.evaluation.metrics.scoring import Scores, score
from partsight.evaluation.report.page import report_page
from partsight.evaluation.report.subject import describe
from partsight.runtime.detector import AP_MIN_SCORE, Detector, load, require_score
from partsight.runtime.model_folder import CARD, FILES, REPORT

TIMED_IMAGES = 20

Track = Callable[[Sequence[Sample]], Iterable[Sample]]


def _is_earlier_report(path: Path) -> bool:
    """A model's own report is one of the files that its card vouches for."""
    with path.open("rb") as file:
        start = file.read(4096)
    in_model = path.name == REPORT and path.with_name(CARD).exists()
    return not start or (b"Partsight report</title>" in start and not in_model)


REPORT_FILE = Kind("a report outside a model's folder", _is_earlier_report, suffixes=(".html", ".htm"))


@dataclass(frozen=True)
class Evaluation(Scores):
    split: str | None  # that all the images belong to, if there is one
    fps: float | None  # of `detect` on decoded images; None for a detections file


@dataclass(frozen=True)
class Truth:
    """The labelled images to score against."""

    dataset: Dataset
    source: Path | None = None  # where the ids of a COCO results list are looked up
    notes: tuple[str, ...] = ()


def evaluate(
    model_or_detections: str | os.PathLike[str] | Detector,
    data: str | os.PathLike[str] | Dataset,
    *,
    min_score: float | None = None,
    images: str | os.PathLike[str] | None = None,
    split: str | None = None,
    skip_bad: bool = False,
    unlabelled_good: bool = False,
    tile: int | None = None,
    report: str | os.PathLike[str] | None = None,
    track: Track = iter,
) -> Evaluation:
    """Score a model or a detections file.

    A Dataset is scored whole. A path is read with the options of `read_dataset`, and if it holds several
    splits and none is named, its test split is scored, or else val.

    Precision and recall are taken at `min_score`; without it, at a model's own thresholds, or over all of
    a file's detections. A model's images pass through `track`, which may show progress.
    `report` names an HTML file to write, and `tile` is as for `load`.
    """
    require_score(min_score)
    subject = open_subject(model_or_detections, tile)
    if report is not None:
        inputs = [] if isinstance(data, Dataset) else places_of(Path(data), Path(images) if images else None)
        guard_outputs((Path(report), REPORT_FILE), inputs=inputs)
    truth = read_truth(data, images=images, split=split, skip_bad=skip_bad, unlabelled_good=unlabelled_good)
    result, found = assess(subject, truth, min_score, track)
    result = replace(result, notes=(*truth.notes, *result.notes))
    if report is not None:
        page = report_page(describe(subject, truth.dataset), truth.dataset, found, result)
        with atomic_write(Path(report)) as draft:
            draft.write_bytes(page)
    return result


def read_truth(
    data: str | os.PathLike[str] | Dataset,
    *,
    images: str | os.PathLike[str] | None = None,
    split: str | None = None,
    skip_bad: bool = False,
    unlabelled_good: bool = False,
) -> Truth:
    if isinstance(data, Dataset):
        return Truth(data)
    whole = read_dataset(
        Path(data),
        images=None if images is None else Path(images),
        split=split,
        skip_bad=skip_bad,
        unlabelled_good=unlabelled_good,
    )
    dataset, notes = (whole, []) if split else _held_out_part(whole)
    kinds = Counter(note.kind for note in whole.notes)
    notes += [f"In the labels, {kind}: {count}." for kind, count in kinds.items()]
    return Truth(dataset, Path(data), tuple(notes))


def assess(
    subject: Detector | Path, truth: Truth, min_score: float | None, track: Track
) -> tuple[Evaluation, list[Detections]]:
    """A subject's figures, and the detections in each image that they come from."""
    dataset = truth.dataset
    notes: list[str] = []
    if isinstance(subject, Detector):
        require_shared_class(dataset.classes, subject.classes)
        found, fps = _run(subject, dataset, min_score, track)
        thresholds = subject.thresholds if min_score is None else dict.fromkeys(subject.classes, min_score)
    else:
        found, notes = align(read_entries(subject, truth.source), dataset, subject)
        classes = dataset.classes + detector_classes(found)
        fps, thresholds = None, {} if min_score is None else dict.fromkeys(classes, min_score)

    scores = score(dataset, found, thresholds)
    scores = replace(scores, notes=(*notes, *scores.notes))
    splits = {sample.split for sample in dataset.samples}
    return Evaluation(**vars(scores), split=splits.pop() if len(splits) == 1 else None, fps=fps), found


def open_subject(subject: str | os.PathLike[str] | Detector, tile: int | None = None) -> Detector | Path:
    """The model, or the path of the detections file."""
    if isinstance(subject, Detector):
        return subject
    path = Path(subject)
    if not path.exists():
        raise PartsightError(f"{path} does not exist. Give a model's folder or a detections file.")
    if path.name in FILES:
        raise PartsightError(f"{path} is one part of a model. Give the whole folder, {path.parent}.")
    return load(path, tile=tile) if path.is_dir() else path


def _held_out_part(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """The images to score when no split is named, and a sentence on them if there was a choice."""
    for split in ("test", "val"):
        part = dataset.with_samples(sample for sample in dataset.samples if sample.split == split)
        if 0 < len(part) < len(dataset):
            share = f"{len(part)} of {len(dataset)} images"
            return part, [f"Scored the {split} split, {share}. --split chooses another."]
    return dataset, []


def _run(
    detector: Detector, dataset: Dataset, min_score: float | None, track: Track
) -> tuple[list[Detections], float | None]:
    """Each image's detections down to a low score, and the frames per second at the scores in use."""
    lowest = min(AP_MIN_SCORE, *(detector.thresholds.values() if min_score is None else [min_score]))
    stride = math.ceil(len(dataset) / TIMED_IMAGES)
    found, seconds = [], []
    for index, sample in enumerate(track(dataset.samples)):
        rgb = detector.read(sample.path)
        found.append(_as_written(detector.detect_for_scoring(rgb, lowest)))
        if index % stride == 0:  # the call above was the warm-up
            start = perf_counter()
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
