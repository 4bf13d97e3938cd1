"""Train with no option but the minutes, and score on the test images.

    python benchmarks/accuracy.py DATA [--sets bolts pcb] [--minutes 5] [--seed 0] [--model fast]
        [--scorer FILE] [--keep DIR]

DATA holds each set as SET/train and SET/test. A scorer is an independent program that is given
SET/test-truth.json and the output of `detect`, and prints JSON with `ap` and `ap50`.
Run nothing else meanwhile: training follows the clock.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from commands import model_card, partsight, row, scores, workplace

SETS = ("bolts", "pcb", "screws", "bccd", "fasteners")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="default")
    parser.add_argument("--scorer", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    options = parser.parse_args()

    row(
        "Set",
        "AP",
        "AP50",
        "Precision",
        "Recall",
        "Steps",
        "Graph",
        "Seconds",
        "Peak GB",
        "Frames/s",
        "Scorer's AP / AP50",
    )
    with workplace(options.keep) as folder:
        for name in options.sets:
            data, model = options.data / name, folder / name
            flags = f"--minutes {options.minutes} --seed {options.seed} --model {options.model}"
            cost = partsight("train", data / "train", "--out", model, *flags.split())
            ours = scores(model, data / "test")
            theirs = independent_score(options.scorer, model, data) if options.scorer else "-"
            figures = [f"{ours[key]:.3f}" for key in ("ap", "ap50")] + [ours["precision"], ours["recall"]]
            card = model_card(model)
            row(
                name,
                *figures,
                card["training"]["steps"],
                "INT8" if card["int8"] else "float",
                cost.seconds,
                f"{cost.peak_gb:.2f}",
                ours["fps"],
                theirs,
            )


def independent_score(scorer: Path, model: Path, data: Path) -> str:
    found = model.with_suffix(".jsonl")
    partsight("detect", model, data / "test", "--min-score", 0.001, "--json", found)
    result = json.loads(subprocess.check_output([sys.executable, scorer, data / "test-truth.json", found]))
    return f"{result['ap']:.3f} / {result['ap50']:.3f}"


if __name__ == "__main__":
    main()
