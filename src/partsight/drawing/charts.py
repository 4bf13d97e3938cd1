"""Matplotlib figures in one style, as pixels or as SVG. Nothing here touches pyplot."""

import io
import re

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from partsight.drawing.sheets import LEAST_SHEET_WIDTH, columns_for

DPI = 100
CHART_WIDTH, CHART_HEIGHT = 500, 350
PAGE_CHART_HEIGHT = 240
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
        _style(chart, x_label)
        count_along(chart)
    return figure, charts


def page_chart(x_label: str, y_label: str = "", width: int = 380) -> tuple[Figure, Axes]:
    """One empty chart for a web page, which gives it its title. Fixed margins save half the drawing time."""
    figure = Figure((width / DPI, PAGE_CHART_HEIGHT / DPI), DPI)
    figure.subplots_adjust(left=(58 if y_label else 42) / width, right=1 - 14 / width, bottom=0.18, top=0.96)
    chart = figure.add_subplot()
    _style(chart, x_label)
    chart.set_ylabel(y_label, color=MUTED, fontsize=9)
    return figure, chart


def count_along(chart: Axes) -> None:
    """Whole numbers on the horizontal axis, such as 500 and 1.5k."""
    chart.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    chart.xaxis.set_major_formatter(EngFormatter(sep=""))


def _style(chart: Axes, x_label: str) -> None:
    chart.set_xlabel(x_label, color=MUTED, fontsize=9)
    chart.tick_params(colors=MUTED, labelsize=9, length=0)
    chart.spines[["top", "right", "left"]].set_visible(False)
    chart.spines["bottom"].set_color(MUTED)
    chart.grid(axis="y", color="#e6e8ec")
    chart.set_axisbelow(True)


def rendered(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def as_svg(figure: Figure) -> str:
    """An element for a web page, whose text stays text. The same figure gives the same characters."""
    file = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "partsight"}):
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # HTML has no use for the XML prologue, and the page sets the size.
    return re.sub(r'\A.*?<svg [^>]*(viewBox="[^"]*")[^>]*>', r"<svg \1>", file.getvalue(), flags=re.DOTALL)
