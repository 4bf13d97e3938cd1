"""Li et al.'s weight-scale plot: value against parameter index, for each level's source layer."""

from collections.abc import Sequence

import numpy as np

from partsight.analysis.explain.levels import LevelArrays
from partsight.drawing.charts import chart_grid, rendered
from partsight.drawing.sheets import heading

COLUMNS = 400  # about one for each pixel of a chart


def envelope(weights: np.ndarray, columns: int = COLUMNS) -> tuple[np.ndarray, np.ndarray]:
    """The edges of runs of neighbouring weights, and each run's least, quartiles and greatest (4, runs).

    Millions of points would take long to plot, and would fill just this outline.
    """
    runs = np.array_split(weights.ravel(), min(columns, weights.size))
    edges = np.cumsum([0, *map(len, runs)])
    return edges, np.array([np.percentile(run, [0, 25, 75, 100]) for run in runs]).T


def draw_weight_scales(levels: Sequence[LevelArrays]) -> np.ndarray:
    titles = [
        f"{level.name}\nweights' s.d. {level.weights.std():.3g}, "
        f"features' mean norm {np.linalg.norm(level.source, axis=0).mean():.3g}"
        for level in levels
    ]
    figure, charts = chart_grid(titles, "parameter index")
    reach = 1.05 * max(float(np.abs(level.weights).max()) for level in levels) or 1
    for chart, level in zip(charts, levels, strict=True):
        edges, (least, lower, upper, greatest) = envelope(level.weights)
        chart.stairs(greatest, edges, baseline=least, fill=True, color="#9ccbe8")
        chart.stairs(upper, edges, baseline=lower, fill=True, color="#0072b2")
        chart.set(xlim=(0, edges[-1]), ylim=(-reach, reach))
    pixels = rendered(figure)
    remark = (
        "The convolution that makes each level, all on one scale. Light: every weight. Dark: the middle half."
    )
    return np.concatenate([heading(pixels.shape[1], "Weight scales", remark), pixels])
