"""What the marks "was good" and "was faulty" are for: training data, and trying a candidate model."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from partsight._utils.files import atomic_write
from partsight._utils.guard import NEW_FOLDER, guard_outputs
from partsight.boxes import areas
from partsight.data.dataset import Dataset, Sample
from partsight.data.writing import Format, write_dataset
from partsight.errors import ImageError, PartsightError
from partsight.evaluation.provenance import read_provenance
from partsight.images import probe
from partsight.inspection.record import FoundObject, Verdict
from partsight.runtime.anomaly_map import ANOMALY
from partsight.station.history import History, Mark, Piece
from partsight.station.jobs import load_job
from partsight.station.settings import JobFiles

FOLDERS = {"good": "good", "faulty": "bad"}
LABELLED = "labelled"
TO_LABEL = "to-label"
PASSES_READ = 500  # the latest, which show what ordinary parts there are
Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Marked:
    """The marked pieces of one job, each with its picture and the boxes that the station found."""

    job: int
    pieces: tuple[Piece, ...]
    dataset: Dataset  # a sample for each piece
    without_picture: int  # and so left out
    to_label: frozenset[int]  # the numbers of the faulty pieces whose fault may have no box

    def count(self, mark: Mark) -> int:
        return sum(piece["mark"] == mark for piece in self.pieces)


class RejudgedPiece(NamedTuple):
    """A marked piece, with the verdicts of the running model and of a candidate."""

    piece: int
    name: str
    mark: Mark
    running: Verdict
    candidate: Verdict
    is_new: bool  # the candidate was neither trained nor tuned on it


@dataclass(frozen=True)
class CandidateReview:
    """How a candidate model and the running one did on the marked pieces of a job."""

    job: int
    trials: tuple[RejudgedPiece, ...]
    without_picture: int

    @property
    def new_escapes(self) -> list[RejudgedPiece]:
        """Faulty pieces that the candidate passes, and the running model does not."""
        return [t for t in self.trials if t.mark == "faulty" and t.candidate == "pass" != t.running]

    def errors(self, *, only_new: bool = False) -> dict[str, Any]:
        """An uninspected piece is held back, so it is a false reject if it was good."""
        trials = [trial for trial in self.trials if trial.is_new or not only_new]
        faulty, good = ([t for t in trials if t.mark == mark] for mark in ("faulty", "good"))
        return {"faulty": len(faulty), "good": len(good)} | {
            model: {
                "escapes": sum(getattr(trial, model) == "pass" for trial in faulty),
                "false_rejects": sum(getattr(trial, model) != "pass" for trial in good),
            }
            for model in ("running", "candidate")
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "job": self.job,
            "all": self.errors(),
            "new_to_candidate": self.errors(only_new=True),
            "without_picture": self.without_picture,
            "trials": [trial._asdict() for trial in self.trials],
        }


def read_marked(history: History, job: int | None = None) -> Marked:
    pieces = list(history.pieces(mark="any", job=job))
    if not pieces:
        which = "" if job is None else f" of job {job}"
        raise PartsightError(f"No piece{which} in {history.folder} is marked. Mark some on the screen.")
    if len(jobs := sorted({piece["job"] for piece in pieces})) > 1:
        raise PartsightError(f"Pieces of jobs {', '.join(map(str, jobs))} are marked. Choose one with --job.")
    to_label = _without_box_on_fault(pieces, history.search(verdict="pass", job=jobs[0], limit=PASSES_READ))
    classes = tuple(sorted(_labels(pieces) | ({ANOMALY} if to_label else set())))
    kept = [
        (piece, sample)
        for piece in pieces
        if (sample := _sample(history, piece, classes, piece["piece"] in to_label))
    ]
    if not kept:
        raise PartsightError(
            "No marked piece has a picture. Mark a pass while it is among the last few, or keep more of them "
            "with keep_one_pass_in."
        )
    dataset = Dataset(classes, tuple(sample for _, sample in kept), "model-labelled")
    shown = tuple(piece for piece, _ in kept)
    to_label &= {piece["piece"] for piece in shown}
    return Marked(jobs[0], shown, dataset, len(pieces) - len(kept), frozenset(to_label))


def export_marked(
    history: History, out: Location, *, job: int | None = None, format: Format = "labelme"
) -> Marked:
    """Write a new folder with `good` and `bad`, and `labelled` with the model's boxes to correct.

    A faulty piece whose fault may have no box would read back as good, so it goes in `to-label` instead.
    """
    guard_outputs((out := Path(out), NEW_FOLDER), inputs=[history.folder])
    marked = read_marked(history, job)
    sets: dict[str, list[Sample]] = {}
    with atomic_write(out) as draft:
        for piece, sample in zip(marked.pieces, marked.dataset.samples, strict=True):
            (folder := draft / FOLDERS[piece["mark"]]).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(sample.path, folder / sample.name)
            sets.setdefault(TO_LABEL if piece["piece"] in marked.to_label else LABELLED, []).append(sample)
        for name, samples in sets.items():
            write_dataset(marked.dataset.with_samples(samples), draft / name, format)
    return marked


def compare_on_marked(
    history: History,
    candidate: Location,
    *,
    job: int | None = None,
    rules: Location | None = None,
    track: Callable[[Sequence[Any]], Iterable[Any]] = iter,
) -> CandidateReview:
    """Judge each marked piece anew, by the job as it last ran and by the same job with another model."""
    marked = read_marked(history, job)
    stored = {files["number"]: files for files in history.recall("jobs")["files"]}
    if marked.job not in stored:
        raise PartsightError(f"The station no longer has job {marked.job}, so there is no running model.")
    fields = stored[marked.job]
    running = load_job(JobFiles(**fields)).inspector
    proposed = load_job(
        JobFiles(**fields | {"model": candidate, "rules": rules or fields["rules"]})
    ).inspector
    assert running
    assert proposed
    new = set(read_provenance(Path(candidate)).sort(marked.dataset)[2])
    trials = [
        RejudgedPiece(
            piece["piece"],
            piece.get("image", ""),
            piece["mark"],
            running.inspect(sample.path).verdict,
            proposed.inspect(sample.path).verdict,
            sample in new,
        )
        for piece, sample in track(list(zip(marked.pieces, marked.dataset.samples, strict=True)))
    ]
    return CandidateReview(marked.job, tuple(trials), marked.without_picture)


def _without_box_on_fault(marked: Sequence[Piece], passes: Sequence[Piece]) -> set[int]:
    """The faulty pieces that the station did not fail, or on which it found only what good pieces have."""
    accepted = [*passes, *(piece for piece in marked if piece["mark"] == "good")]
    # With no accepted piece to go by, any class may be a part.
    parts = _labels(accepted or marked) - {ANOMALY}
    faulty = (piece for piece in marked if piece["mark"] == "faulty")
    return {piece["piece"] for piece in faulty if piece["verdict"] != "fail" or _labels([piece]) <= parts}


def _labels(pieces: Iterable[Piece]) -> set[str]:
    return {box["label"] for piece in pieces for box in _boxes(piece)}


def _boxes(piece: Piece) -> list[FoundObject]:
    """An anomaly on a good piece is known to be nothing. On a faulty one it shows where to look."""
    is_good = piece.get("mark") == "good"
    return [box for box in piece.get("detections", ()) if box["label"] != ANOMALY or not is_good]


def _sample(history: History, piece: Piece, classes: tuple[str, ...], to_label: bool) -> Sample | None:
    if (path := history.picture_file(piece["piece"])) is None:
        return None
    try:
        facts = probe(path)
    except ImageError:
        return None
    # A client chose the name, and a camera may have used it a thousand times.
    stem = re.sub(r"[^\w-]+", "_", PurePosixPath(piece.get("image", "")).stem)[:60]
    found = [(box["label"], box["box"]) for box in _boxes(piece)]
    if to_label:  # VOC, YOLO and COCO have no other way to say "faulty somewhere"
        found.append((ANOMALY, [0, 0, facts.width, facts.height]))
    boxes = np.array([box for _, box in found], float).reshape(-1, 4)
    labels = np.array([classes.index(label) for label, _ in found], np.int64)
    no = np.zeros(len(labels), bool)
    name = f"{piece['piece']}-{stem}{path.suffix}"
    return Sample(path, name, facts.width, facts.height, boxes, labels, no, no, areas(boxes))
