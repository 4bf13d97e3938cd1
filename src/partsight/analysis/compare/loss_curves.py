"""The losses and validation accuracy of several training runs, on shared charts."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from pydantic import TypeAdapter, ValidationError

from partsight.drawing.boxes import DARK, Colour, class_colour, draw_text
from partsight.drawing.charts import chart_grid, rendered
from partsight.drawing.sheets import MARGIN, blank, heading
from partsight.errors import ModelError
from partsight.runtime.model_folder import HISTORY

Curves = dict[str, np.ndarray]  # by the title of its chart, (points, 2) steps and values

TOTAL = "total loss"
VALIDATION = {"ap50": "validation AP50", "ap": "validation AP"}
MOST_POINTS = 150
# Okabe and Ito's colours, which colour-blind eyes tell apart.
RUN_COLOURS: tuple[Colour, ...] = (
    (0, 114, 178),
    (213, 94, 0),
    (0, 158, 115),
    (204, 121, 167),
    (230, 159, 0),
    (86, 180, 233),
    (0, 0, 0),
)


def read_curves(folder: Path) -> Curves:
    """What a model's history holds, which is nothing if it was shipped without one."""
    path = folder / HISTORY
    if not path.is_file():
        return {}
    points: dict[str, list[tuple[float, float]]] = {}
    try:
        for row in TypeAdapter(list[dict[str, float]]).validate_json(path.read_bytes()):
            values = {key.replace("_", " "): row[key] for key in row if key.endswith("_loss")}
            values |= {TOTAL: sum(values.values())} if values else {}
            values |= {title: row[key] for key, title in VALIDATION.items() if key in row}
            for title, value in values.items():
                points.setdefault(title, []).append((row["step"], value))
    except (ValidationError, KeyError) as error:
        raise ModelError(
            f"{path} is damaged: it must list rows of numbers, each with a step. "
            "Copy it again, or remove it to compare without its curves."
        ) from error
    return {title: np.array(curve) for title, curve in points.items()}


def draw_curves(runs: Mapping[str, Curves]) -> np.ndarray:
    charts = rendered(plot_curves(runs))
    width = charts.shape[1]
    remark = "Losses are averaged over neighbouring steps, and compare only within one family of models."
    legend = blank(width, 26 * len(runs) + 4)
    for place, name in enumerate(runs):
        legend[26 * place + 9 : 26 * place + 14, MARGIN : MARGIN + 28] = _colour(place)
        draw_text(legend, name, (MARGIN + 38, 26 * place), size=16, colour=DARK)
    return np.concatenate([heading(width, "Training", remark), legend, charts])


def plot_curves(runs: Mapping[str, Curves]) -> Figure:
    """The total loss, each of its parts, and then accuracy."""
    titles = list(dict.fromkeys(title for curves in runs.values() for title in curves))
    titles.sort(key=lambda title: (title in VALIDATION.values(), title != TOTAL))
    figure, charts = chart_grid(titles, "step")
    last = max(curve[:, 0].max() for curves in runs.values() for curve in curves.values())
    for chart, title in zip(charts, titles, strict=True):
        for place, curves in enumerate(runs.values()):
            if title in curves:
                points = _with_pauses(curves[title]) if title.endswith("loss") else curves[title]
                colour = "#{:02x}{:02x}{:02x}".format(*_colour(place))
                chart.plot(*points.T, color=colour, marker="o" if len(points) < 30 else "", markersize=4)
        chart.set_xlim(0, 1.02 * max(last, 1))
        chart.set_ylim(bottom=0)
    return figure


def _with_pauses(curve: np.ndarray) -> np.ndarray:
    """A loss in few enough points to show its trend, broken where alternating training left it alone."""
    strides = np.diff(curve[:, 0])
    usual = np.median(strides) if len(strides) else 0
    pauses = np.flatnonzero(strides > 2 * usual) + 1
    window = -(-len(curve) // MOST_POINTS)
    points = []
    for stage in np.split(curve, pauses):
        points += [stage[start : start + window].mean(axis=0) for start in range(0, len(stage), window)]
        points.append(np.full(2, np.nan))
    return np.array(points[:-1])


def _colour(place: int) -> Colour:
    return RUN_COLOURS[place] if place < len(RUN_COLOURS) else class_colour(place)
