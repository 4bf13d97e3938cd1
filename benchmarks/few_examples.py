"""Train on a few faulty pieces and some good ones, and judge the test pieces.

    python benchmarks/few_examples.py DATA [--sets commutator spindle] [--seed 0] [--keep DIR]

DATA holds each set in MVTec AD's layout, with the faulty pieces that training may use in SET/few.
"""

import argparse
import json
from pathlib import Path

from commands import model_card, partsight, row, workplace, write_rules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=("commutator", "spindle"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder to keep the models and verdicts in")
    options = parser.parse_args()

    row("Set", "Escapes", "False rejects", "Steps", "Seconds", "Peak GB")
    with workplace(options.keep) as folder:
        for name in options.sets:
            data, model, verdicts = options.data / name, folder / name, folder / f"{name}.jsonl"
            flags = "--good", data / "train" / "good", "--seed", options.seed
            cost = partsight("train", data / "few", "--out", model, *flags)
            partsight("inspect", model, data / "test", "--rules", write_rules(model), "--json", verdicts)
            wrong: tuple[list[bool], list[bool]] = [], []
            for piece in map(json.loads, verdicts.read_bytes().splitlines()):
                good = Path(piece["image"]).parent.name == "good"
                wrong[good].append(good != (piece["verdict"] == "pass"))
            steps = model_card(model)["training"]["steps"]
            row(name, *(f"{sum(each)} of {len(each)}" for each in wrong), steps, *cost)


if __name__ == "__main__":
    main()
