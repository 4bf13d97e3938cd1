"""A comparison's pictures: the same images with the labels and each subject's detections."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from partsight._utils.files import atomic_write
from partsight._utils.text import counted
from partsight.analysis.compare.comparison import ModelComparison, ScoredSubject
from partsight.analysis.compare.loss_curves import Curves, draw_curves
from partsight.detections import Detections
from partsight.drawing.sheets import Panel, boxed, columns_for, sheet
from partsight.evaluation.metrics.scoring import score
from partsight.images import read_rgb, save_image

SHOWN_IMAGES = 8
CURVES = "training.png"


def write_comparison(comparison: ModelComparison, runs: Mapping[str, Curves], out: Path) -> None:
    with atomic_write(out) as draft:
        draft.mkdir()
        if trained := {name: curves for name, curves in runs.items() if curves}:
            save_image(draft / CURVES, draw_curves(trained))
        for number, index in enumerate(chosen_images(comparison), start=1):
            stem = comparison.truth.dataset.samples[index].path.stem[:50]
            save_image(draft / f"{number}-{stem}.png", side_by_side(comparison, index))


def chosen_images(comparison: ModelComparison) -> list[int]:
    """The images to draw: evenly spaced, so as to favour no subject, among those with a box to show."""
    samples = comparison.truth.dataset.samples
    worthwhile = [
        index
        for index, sample in enumerate(samples)
        if len(sample.labels) or any(len(candidate.shown[index]) for candidate in comparison.candidates)
    ] or list(range(len(samples)))
    count = min(SHOWN_IMAGES, len(worthwhile))
    return [worthwhile[place * len(worthwhile) // count] for place in range(count)]


def side_by_side(comparison: ModelComparison, index: int) -> np.ndarray:
    dataset = comparison.truth.dataset
    sample = dataset.samples[index]
    rgb = read_rgb(sample.path, dataset.bit_depth)
    labels = Detections(sample.boxes, np.ones(len(sample.labels)), sample.labels, dataset.classes)
    # One numbering gives a class one colour in every panel.
    named = (row.name for candidate in comparison.candidates for row in candidate.scores.classes)
    classes = tuple(dict.fromkeys([*dataset.classes, *named]))

    optional = int((sample.difficult | sample.crowd).sum())
    remark = counted(len(labels) - optional, "object") + f", and {optional} not scored" * bool(optional)
    panels = [Panel(boxed(rgb, labels, scores=False), "Labels", remark)]
    for candidate in comparison.candidates:
        found = candidate.shown[index]
        numbers = np.array([classes.index(name) for name in found.names], np.int64)
        found = Detections(found.boxes, found.scores, numbers, classes)
        panels.append(Panel(boxed(rgb, found), candidate.name, _tally(candidate, index, found)))
    remark = "An object is found by a box of its class that overlaps it by an IoU of 0.5 or more."
    return sheet(sample.name, remark, panels, columns_for(len(panels)))


def _tally(candidate: ScoredSubject, index: int, found: Detections) -> str:
    scores = score(candidate.dataset.with_samples([candidate.dataset.samples[index]]), [found])
    cut = "its own thresholds" if candidate.shown_from is None else f"scores from {candidate.shown_from:g}"
    return f"{scores.hits} of {scores.objects} found, {counted(scores.false_alarms, 'false alarm')}, at {cut}"
