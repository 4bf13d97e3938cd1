"""Plot accuracy on the test images against the minutes of training.

    python benchmarks/minutes.py DATA PLOT.png [--sets bolts pcb] [--minutes 1 2 5 15] [--keep DIR]

A model that DIR already holds, as SET-MINUTES, is not trained again.
"""

import argparse
from pathlib import Path

from commands import partsight, row, scores, workplace

from partsight.drawing.charts import chart_grid, rendered
from partsight.images import save_image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("plot", type=Path)
    parser.add_argument("--sets", nargs="+", default=("bolts", "pcb"))
    parser.add_argument("--minutes", nargs="+", type=float, default=(1, 2, 5, 15))
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    figure, charts = chart_grid(list(options.sets), "minutes")
    row("AP / AP50", *(f"{minutes:g} min" for minutes in options.minutes))
    with workplace(options.keep) as folder:
        for name, chart in zip(options.sets, charts, strict=True):
            results = []
            for minutes in options.minutes:
                if not (model := folder / f"{name}-{minutes:g}").exists():
                    partsight("train", options.data / name / "train", "--out", model, "--minutes", minutes)
                results.append(scores(model, options.data / name / "test"))
            row(name, *(f"{each['ap']:.1f} / {each['ap50']:.1f}" for each in results))
            for key in "ap50", "ap":
                chart.plot(options.minutes, [each[key] for each in results], marker="o", label=key.upper())
            chart.set(xticks=options.minutes, ylim=(0, 100))
            chart.legend(frameon=False, loc="lower right")
    save_image(options.plot, rendered(figure))


if __name__ == "__main__":
    main()
