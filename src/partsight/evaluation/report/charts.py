"""The report's charts. Titles and keys are left to the page, where users' names are safe in any script."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullLocator

from partsight.drawing.charts import as_svg, count_along, page_chart
from partsight.evaluation import tradeoff
from partsight.evaluation.metrics import voc
from partsight.evaluation.metrics.matching import Outcome, Pairing

THRESHOLDS = np.linspace(0.01, 1, 100)
MOST_POINTS = 200
MOST_DOTS = 1000
COLOURS = ("#1667c5", "#c4560a", "#1d8348", "#8442b8")
INK = "#1b2028"

Series = tuple[str, Sequence[float] | np.ndarray, Sequence[float] | np.ndarray]  # a name, x and y


@dataclass(frozen=True)
class Chart:
    title: str
    key: dict[str, str]  # the colour of each name
    svg: str


def threshold_charts(pairing: Pairing, thresholds: np.ndarray, labels: Sequence[int]) -> list[Chart]:
    """Precision and recall against the threshold, for those of these classes that have objects."""
    outcomes, counts, rows = voc.match(pairing), voc.object_counts(pairing), pairing.by_class(pairing.labels)
    charts = []
    for label in (label for label in labels if counts[label]):
        own = rows[label]
        hits, alarms = (
            np.searchsorted(-pairing.scores[own][outcomes[own] == kind], -THRESHOLDS, side="right")
            for kind in (Outcome.HIT, Outcome.FALSE_ALARM)
        )
        some = hits + alarms > 0
        precision = "precision", THRESHOLDS[some], 100 * hits[some] / (hits + alarms)[some]
        recall = "recall", THRESHOLDS, 100 * hits / counts[label]
        figure, axes = page_chart("threshold")
        key = _plot(axes, [precision, recall], 1, 100)
        if thresholds[label]:
            _mark(axes, thresholds[label])
        charts.append(Chart(pairing.classes[label], key, as_svg(figure)))
    return charts


def training_charts(history: Sequence[dict[str, float]]) -> list[Chart]:
    def series(key: str, name: str) -> Series:
        rows = [row for row in history if key in row]
        rows = rows[:: math.ceil(len(rows) / MOST_POINTS) or 1]
        return name, [row["step"] for row in rows], [row[key] for row in rows]

    def chart(title: str, lines: Sequence[Series], top: float) -> Chart:
        figure, axes = page_chart("step")
        count_along(axes)
        return Chart(title, _plot(axes, lines, max(row["step"] for row in history) or 1, top), as_svg(figure))

    keys = dict.fromkeys(key for row in history for key in row if key.endswith("_loss"))
    charts = []
    if losses := [series(key, key.removesuffix("_loss").replace("_", " ")) for key in keys]:
        # The first steps' loss would flatten all the rest.
        charts.append(chart("Loss", losses, max(np.percentile(values, 97) for _, _, values in losses) or 1))
    if any("ap" in row for row in history):
        accuracy = [series("ap50", "AP50"), series("ap", "AP")]
        charts.append(chart("Validation", accuracy, 100))
    return charts


def tradeoff_chart(points: Sequence[tradeoff.Point]) -> Chart:
    limits = [point.limit for point in points]
    figure, axes = page_chart("limit", "% of the pieces", width=540)
    escapes = "escapes", limits, [point.escapes.rate or 0 for point in points]
    rejects = "false rejects", limits, [point.false_rejects.rate or 0 for point in points]
    key = _plot(axes, [rejects, escapes], 1, 100, marker=".")
    left, right = min(limits) / 1.2, max(limits) * 1.2
    axes.set(xlim=(left, right), xscale="log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if right / left > 8 else (1, 1.5, 2, 3, 5, 7)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    _mark(axes, 1)
    return Chart("Errors against the limit", key, as_svg(figure))


def score_chart(good: Sequence[float], faulty: Sequence[float]) -> Chart:
    """A row of dots for the good pieces, and one for the faulty."""
    figure, axes = page_chart("score", " ", width=1100)
    rows = {name: scores for name, scores in (("good", good), ("faulty", faulty)) if len(scores)}
    key = dict(zip(("good", "faulty"), COLOURS, strict=False))
    for row, (name, scores) in enumerate(rows.items()):
        ranks = np.linspace(0, len(scores) - 1, min(len(scores), MOST_DOTS)).round().astype(int)
        spread = np.random.default_rng(0).uniform(-0.3, 0.3, len(ranks))
        axes.plot(np.sort(scores)[ranks], row + spread, "o", color=key[name], markersize=4, alpha=0.6)
    axes.set(xlim=(0, 1.05 * max([1.2, *good, *faulty])), ylim=(max(len(rows), 1) - 0.5, -0.5))
    axes.set_yticks(range(len(rows)), list(rows))
    _mark(axes, 1)
    return Chart("Scores", {name: key[name] for name in rows}, as_svg(figure))


def _plot(axes: Axes, lines: Sequence[Series], right: float, top: float, marker: str = "") -> dict[str, str]:
    """Draw the lines, and give their key."""
    key = {}
    for (name, x, y), colour in zip(lines, cycle(COLOURS)):
        axes.plot(x, y, color=colour, marker="o" if len(x) == 1 else marker)
        key[name] = colour
    axes.set(xlim=(0, 1.02 * right), ylim=(-0.02 * top, 1.02 * top))
    return key


def _mark(axes: Axes, x: float) -> None:
    axes.axvline(x, color=INK, linestyle=(0, (3, 3)), linewidth=1)
