"""One HTML file that holds all it shows."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from partsight.boxes import areas
from partsight.data.dataset import Dataset
from partsight.detections import Detections
from partsight.evaluation.metrics import voc
from partsight.evaluation.metrics.matching import Pairing, pair_up
from partsight.evaluation.metrics.scoring import Scores
from partsight.evaluation.mistakes import Mistake, confusion, find_mistakes, thresholds_of
from partsight.evaluation.report import findings
from partsight.evaluation.report.charts import threshold_charts, training_charts
from partsight.evaluation.report.gallery import pictures
from partsight.evaluation.report.subject import Subject

SHOWN = 18  # pictures of each kind
MOST_CLASSES = 30  # in the confusion matrix and the charts; those with most mistakes
SIZES = (0, 8, 16, 32, 64, 128, 256, np.inf)  # px


def report_page(subject: Subject, dataset: Dataset, found: Sequence[Detections], scores: Scores) -> bytes:
    """`scores` are those of `found`, and give the thresholds."""
    pairing = pair_up(dataset, found)
    thresholds = thresholds_of(pairing, {row.name: row.threshold for row in scores.classes})
    mistakes = find_mistakes(pairing, thresholds)
    errors = [row.objects - row.hits + row.false_alarms for row in scores.classes]
    shown = sorted(np.argsort(np.negative(errors), kind="stable")[:MOST_CLASSES].tolist())
    names, with_nothing = [pairing.classes[label] for label in shown], [*shown, len(errors)]
    counts = confusion(mistakes, [row.hits for row in scores.classes])

    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = templates.get_template("report.html").render(
        subject=subject,
        scores=scores,
        headline=findings.headline(scores),
        standing=list(findings.standing(subject, dataset, scores, mistakes)),
        advice=findings.advice(subject, scores, mistakes),
        threshold_charts=threshold_charts(pairing, thresholds, shown),
        training_charts=training_charts(subject.history),
        names=names,
        confusion=counts[np.ix_(with_nothing, with_nothing)].tolist(),
        sizes=_by_size(pairing, thresholds),
        galleries=_galleries(subject, dataset, pairing, mistakes),
    )
    return page.encode(errors="backslashreplace")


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
    subject: Subject, dataset: Dataset, pairing: Pairing, mistakes: list[Mistake]
) -> list[dict[str, Any]]:
    doubts = findings.doubtful(mistakes)
    doubted = set(map(id, doubts))
    others = [each for each in mistakes if id(each) not in doubted]
    kinds = {
        "Misses": [each for each in others if each.kind == "miss"],
        "Doubtful labels": doubts,
        "Other false alarms" if doubts else "False alarms": [e for e in others if e.kind == "false alarm"],
        "Other mix-ups" if doubts else "Mix-ups": [each for each in others if each.kind == "mix-up"],
    }
    # The worst of every kind first, in case not all can be pictured.
    wanted = [each for rank in zip_longest(*(own[:SHOWN] for own in kinds.values())) for each in rank if each]
    depth = subject.card.preprocessing.bit_depth if subject.card else dataset.bit_depth
    addresses = dict(zip(map(id, wanted), pictures(dataset, wanted, depth), strict=True))
    return [
        {
            "title": title,
            "count": len(own),
            "crops": [
                (addresses[id(each)], _caption(each, pairing.classes), dataset.samples[each.image].name)
                for each in own[:SHOWN]
            ],
        }
        for title, own in kinds.items()
        if own
    ]


def _caption(mistake: Mistake, classes: Sequence[str]) -> str:
    if mistake.found is None:
        score = f"scored only {mistake.score:.2f}" if mistake.score >= 0.01 else "no box fitted"
        return f"{classes[mistake.labelled or 0]}, {score}"
    found = f"{classes[mistake.found]} {mistake.score:.2f}"
    if mistake.labelled is not None:
        return f"{found}, labelled {classes[mistake.labelled]}"
    return f"{found}, {'beside or on a label' if mistake.on_a_label else 'no label here'}"
