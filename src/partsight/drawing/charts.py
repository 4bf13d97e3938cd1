"""Matplotlib figures in one style, as pixels. Nothing here touches pyplot or its global state."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from partsight.drawing.sheets import LEAST_SHEET_WIDTH, columns_for

DPI = 100
CHART_WIDTH, CHART_HEIGHT = 500, 350
MUTED = "#606670"


def chart_grid(titles: list[str], x_label: str) -> tuple[Figure, list[Axes]]:
    """An empty chart for each title. Their horizontal axes count something."""
    columns = columns_for(len(titles))
    rows = -(-len(titles) // columns)
    size = max(columns * CHART_WIDTH, LEAST_SHEET_WIDTH) / DPI, rows * CHART_HEIGHT / DPI
    figure = Figure(size, DPI, facecolor="white")
    figure.set_layout_engine("constrained", w_pad=0.22, h_pad=0.12)
    charts = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for chart, title in zip(charts, titles, strict=True):
        chart.set_title(title, loc="left", fontsize=11, parse_math=False)
        chart.set_xlabel(x_label, color=MUTED, fontsize=9)
        chart.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        chart.xaxis.set_major_formatter(EngFormatter(sep=""))
        chart.tick_params(colors=MUTED, labelsize=9, length=0)
        chart.spines[["top", "right", "left"]].set_visible(False)
        chart.spines["bottom"].set_color(MUTED)
        chart.grid(axis="y", color="#e6e8ec")
        chart.set_axisbelow(True)
    return figure, charts


def rendered(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
