"""The numbers of the report's line charts. The page draws them as SVG, so their text stays text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partsight.evaluation.metrics import voc
from partsight.evaluation.metrics.matching import Outcome, Pairing

THRESHOLDS = np.linspace(0.01, 1, 100)
MOST_POINTS = 200

Series = tuple[str, Sequence[float] | np.ndarray, Sequence[float] | np.ndarray]  # a name, x and y


@dataclass(frozen=True)
class Chart:
    """Places run from 0 to 1, from the bottom left."""

    title: str
    x_label: str
    lines: list[tuple[str, list[tuple[float, float]]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    mark: float | None = None


def threshold_charts(pairing: Pairing, thresholds: np.ndarray) -> list[Chart]:
    outcomes, charts = voc.match(pairing), []
    rows = zip(
        pairing.classes, voc.object_counts(pairing), pairing.by_class(pairing.labels), thresholds, strict=True
    )
    for name, objects, own, threshold in rows:
        if objects:
            hits, alarms = (
                np.searchsorted(-pairing.scores[own][outcomes[own] == kind], -THRESHOLDS, side="right")
                for kind in (Outcome.HIT, Outcome.FALSE_ALARM)
            )
            some = hits + alarms > 0
            precision = "precision", THRESHOLDS[some], 100 * hits[some] / (hits + alarms)[some]
            recall = "recall", THRESHOLDS, 100 * hits / objects
            charts.append(_chart(name, "threshold", [precision, recall], 1, 100, threshold or None))
    return charts


def training_charts(history: Sequence[dict[str, float]]) -> list[Chart]:
    def series(key: str, name: str) -> Series:
        rows = [row for row in history if key in row]
        rows = rows[:: math.ceil(len(rows) / MOST_POINTS) or 1]
        return name, [row["step"] for row in rows], [row[key] for row in rows]

    keys = dict.fromkeys(key for row in history for key in row if key.endswith("_loss"))
    steps, charts = max((row["step"] for row in history), default=1), []
    if losses := [series(key, key.removesuffix("_loss").replace("_", " ")) for key in keys]:
        # The first steps' loss would flatten all the rest.
        top = max(np.percentile(values, 97) for _, _, values in losses)
        charts.append(_chart("Loss", "step", losses, steps, top or 1))
    if any("ap" in row for row in history):
        accuracy = [series("ap50", "AP50"), series("ap", "AP")]
        charts.append(_chart("Validation, on a few images until the end", "step", accuracy, steps, 100))
    return charts


def _chart(
    title: str, x_label: str, series: Sequence[Series], right: float, top: float, mark: float | None = None
) -> Chart:
    x_ticks, y_ticks = _ticks(right), _ticks(top)
    right, top = x_ticks[-1], y_ticks[-1]
    lines = [
        (name, [(x / right, min(1, y / top)) for x, y in zip(xs, ys, strict=True)]) for name, xs, ys in series
    ]
    across, up = ([(tick / ticks[-1], f"{tick:g}") for tick in ticks] for ticks in (x_ticks, y_ticks))
    return Chart(title, x_label, lines, across, up, mark)


def _ticks(most: float) -> list[float]:
    unit = 10 ** math.floor(math.log10(most / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 5 * unit * factor >= most)
    return [step * count for count in range(math.ceil(most / step - 1e-9) + 1)]
