"""Train on good pieces alone, with no options, and score the verdicts on the test pieces.

    python benchmarks/good_pieces.py SETS --scorer FILE [--sets bottle plate] [--keep DIR]

SETS holds each set in MVTec AD's layout. Every third test piece of each folder, from the first, served to
design the method, so the figures are for the others. The scorer is an independent program that is given a
set and the output of `inspect`, and prints JSON with `auroc`, `escapes`, `rejects` and `pointed`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from commands import model_card, partsight, row, workplace

SETS = ("bottle", "plate", "panel", "commutator", "spindle", "juice")
FIGURES = ("auroc", "escapes", "rejects", "pointed")


def held_back(source: Path) -> list[Path]:
    kinds = (sorted(folder.iterdir()) for folder in sorted((source / "test").iterdir()))
    return [path for paths in kinds for place, path in enumerate(paths) if place % 3]


def as_set(source: Path, out: Path) -> Path:
    """A set of links, with the held-back pieces alone."""
    for path in held_back(source):
        link = out / path.relative_to(source)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.resolve())
    (out / "ground_truth").symlink_to((source / "ground_truth").resolve())
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scorer", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    options = parser.parse_args()
    row("Set", "Good, faulty", *FIGURES, "Expected rejects", "Seconds to train", "Peak GB")
    with workplace(options.keep) as folder:
        for name in options.sets:
            source, model, found = options.data / name, folder / name, folder / f"{name}.jsonl"
            cost = partsight("train", "--good", source / "train" / "good", "--out", model)
            test = as_set(source, folder / f"{name}-test")
            partsight("inspect", model, test / "test", "--json", found)
            figures = json.loads(subprocess.check_output([sys.executable, options.scorer, test, found]))
            good = len(list(test.glob("test/good/*")))
            row(
                name,
                f"{good}, {len(held_back(source)) - good}",
                *(figures.get(each, "") for each in FIGURES),
                model_card(model)["anomalies"]["expected_rejects"],
                *cost,
            )


if __name__ == "__main__":
    main()
