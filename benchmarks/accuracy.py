"""Train with no option but the minutes, and score on the test images.

    python benchmarks/accuracy.py DATA [--sets bolts pcb] [--minutes 2.5 5] [--seeds 0 1] [--model fast]
        [--against SRC] [--scorer FILE] [--keep DIR]

DATA holds each set as SET/train and SET/test. A scorer is an independent program that is given
SET/test-truth.json and the output of `detect`, and prints JSON with `ap` and `ap50`.
SRC is the src folder of another release, which takes its turn with five minutes on each set.
Run nothing else meanwhile: training follows the clock.
"""

import argparse
import json
import subprocess
import sys
from itertools import product
from pathlib import Path

from commands import model_card, partsight, row, scores, workplace

SETS = ("bolts", "pcb", "screws", "bccd", "fasteners")
COLUMNS = "Set", "Release", "Minutes", "Seed", "AP", "AP50", "Steps", "Graph", "Seconds", "GB", "Scorer"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--minutes", type=float, nargs="+", default=[5])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--model", default="default")
    parser.add_argument("--against", type=Path)
    parser.add_argument("--scorer", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    options = parser.parse_args()

    runs = [(options.against, 5)] * bool(options.against) + [(None, each) for each in options.minutes]
    row(*COLUMNS)
    with workplace(options.keep) as folder:
        for seed, name, (source, minutes) in product(options.seeds, options.sets, runs):
            release = "other" if source else "this"
            data, model = (
                options.data / name,
                folder / f"{name}-{release}-{minutes:g}-{seed}".replace(".", "_"),
            )
            flags = "--minutes", minutes, "--seed", seed, "--model", options.model
            cost = partsight("train", data / "train", "--out", model, *flags, source=source)
            ours, card = scores(model, data / "test", source), model_card(model)
            theirs = independent_score(options.scorer, model, data) if options.scorer else "-"
            figures = *(f"{ours[key]:.2f}" for key in ("ap", "ap50")), card["training"]["steps"]
            row(name, release, minutes, seed, *figures, "INT8" if card["int8"] else "float", *cost, theirs)


def independent_score(scorer: Path, model: Path, data: Path) -> str:
    found = model.with_suffix(".jsonl")
    partsight("detect", model, data / "test", "--min-score", 0.001, "--json", found)
    result = json.loads(subprocess.check_output([sys.executable, scorer, data / "test-truth.json", found]))
    return f"{result['ap']:.3f} / {result['ap50']:.3f}"


if __name__ == "__main__":
    main()
