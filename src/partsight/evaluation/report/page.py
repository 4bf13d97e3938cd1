"""The report on a detector: its figures for each class, and its mistakes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from partsight._utils.text import listed
from partsight.boxes import areas
from partsight.data.dataset import Dataset
from partsight.detections import Detections
from partsight.drawing.boxes import figure
from partsight.evaluation.metrics import voc
from partsight.evaluation.metrics.matching import Pairing, pair_up
from partsight.evaluation.metrics.scoring import Scores
from partsight.evaluation.mistakes import Mistake, confusion, find_mistakes
from partsight.evaluation.pieces import classes_of_good_pieces, score_pieces, scores_by_truth
from partsight.evaluation.report import findings, gallery
from partsight.evaluation.report.charts import threshold_charts, training_charts
from partsight.evaluation.report.rendering import render
from partsight.evaluation.report.subject import Subject
from partsight.odds import odds

SHOWN = 18  # pictures of each kind
MOST_CLASSES = 30  # in the confusion matrix and the charts; those with most mistakes
SIZES = (0, 8, 16, 32, 64, 128, 256, np.inf)  # px


def report_page(
    subject: Subject,
    dataset: Dataset,
    found: Sequence[Detections],
    scores: Scores,
    heat_maps: Sequence[gallery.Gallery] = (),
) -> bytes:
    """`scores` are those of `found`, and give the thresholds."""
    pairing = pair_up(dataset, found, subject.parts)
    by_name = {row.name: row.threshold for row in scores.classes if row.threshold is not None}
    thresholds = pairing.least(by_name)
    mistakes = find_mistakes(pairing, thresholds)
    errors = [row.objects - row.hits + row.false_alarms for row in scores.classes]
    shown = sorted(np.argsort(np.negative(errors), kind="stable")[:MOST_CLASSES].tolist())
    names, with_nothing = [pairing.classes[label] for label in shown], [*shown, len(errors)]
    counts = confusion(mistakes, [row.hits for row in scores.classes])
    kinds = findings.sort_mistakes(dataset, mistakes)
    pieces = score_pieces(*scores_by_truth(dataset, found, by_name, subject.parts))
    return render(
        "objects.html",
        subject,
        pieces,
        scores=scores,
        headline=findings.headline(scores),
        unfit=findings.unfit_for_objects(scores, pieces) or findings.unfit_for_pieces(pieces),
        standing=list(findings.standing(subject, dataset, scores, mistakes)),
        advice=findings.advice(subject, scores, mistakes, len(kinds.get(findings.DOUBTFUL, ()))),
        parts=listed(sorted(classes_of_good_pieces(dataset, subject.parts)), "or"),
        threshold_charts=threshold_charts(pairing, thresholds, shown),
        training_charts=training_charts(subject.history),
        names=names,
        confusion=counts[np.ix_(with_nothing, with_nothing)].tolist(),
        sizes=_by_size(pairing, thresholds),
        galleries=_galleries(subject, dataset, pairing.classes, thresholds, kinds),
        heat_maps=heat_maps,
    )


def _by_size(pairing: Pairing, thresholds: np.ndarray) -> list[tuple[str, int, int]]:
    """The objects, and those found, in each range of sizes."""
    demanded = ~(pairing.difficult | pairing.crowd)
    found = voc.object_scores(pairing) >= thresholds[pairing.object_labels]
    sizes, rows = np.sqrt(areas(pairing.object_boxes)), []
    for least, most in pairwise(SIZES):
        if (inside := demanded & (sizes >= least) & (sizes < most)).any():
            name = f"{least} px and over" if np.isinf(most) else f"{least} to {most} px"
            rows.append((name, int(inside.sum()), int((found & inside).sum())))
    return rows


def _galleries(
    subject: Subject,
    dataset: Dataset,
    classes: Sequence[str],
    thresholds: np.ndarray,
    kinds: dict[str, list[Mistake]],
) -> list[gallery.Gallery]:
    def entry(mistake: Mistake, rgb: np.ndarray | None) -> gallery.Entry:
        views = {}
        if rgb is not None:
            drawn = [(mistake.labelled_box, gallery.LABELLED), (mistake.found_box, gallery.FOUND)]
            window = gallery.window_around(mistake.box, rgb)
            views = {
                "crop": gallery.close_up(rgb, window, [(box, hue) for box, hue in drawn if box is not None]),
                "whole photograph": gallery.whole_view(rgb, window),
            }
        name = dataset.samples[mistake.image].name
        return gallery.Entry(
            _caption(mistake, classes, thresholds), name, gallery.place_of(mistake.box), views
        )

    depth = subject.card.preprocessing.bit_depth if subject.card else dataset.bit_depth
    return gallery.galleries(kinds, SHOWN, lambda mistake: dataset.samples[mistake.image], entry, depth)


def _caption(mistake: Mistake, classes: Sequence[str], thresholds: np.ndarray) -> str:
    """Someone's detections may have no thresholds, and then keep their own scale."""
    label = mistake.labelled or 0 if mistake.found is None else mistake.found
    strength = odds(mistake.score) / odds(thresholds[label]) if thresholds[label] > 0 else mistake.score
    if mistake.found is None:
        return f"{classes[label]}, " + (
            f"scored only {figure(strength)}" if mistake.score >= 0.01 else "no box fitted"
        )
    found = f"{classes[label]} {figure(strength)}"
    if mistake.labelled is not None:
        return f"{found}, labelled {classes[mistake.labelled]}"
    return f"{found}, {'beside or on a label' if mistake.on_a_label else 'no label here'}"
