"""How often the verdict on a circuit board is wrong, with and without a reference, under "no defects".

python -m benchmarks.verdicts.circuit_boards DATA SETS [--keep DIR] [--sets pcb pcb-paired boards]
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.common.bench import Bench, bench_parser, open_bench
from benchmarks.common.defect_scores import defects_found, mean_ap
from benchmarks.common.markdown import header, row, tally
from benchmarks.common.processes import records
from benchmarks.common.rule_files import forbid_all
from benchmarks.inputs.spoil import spoil_folder

DAMAGE, DAMAGED_BOARDS = ("scratch", "blob", "torn-corner", "card"), 30


class Trial(NamedTuple):
    faulty: str  # the set that has test/images and test-truth.json
    good: str
    references: str | None = None  # in place of the model's own


TRIALS = {
    "pcb": Trial("pcb", "pcb/good"),
    "pcb-paired": Trial("pcb", "pcb-paired/mended", "pcb-paired/test-references"),
    "boards": Trial("boards", "boards/good"),
}


def measure(bench: Bench, names: Sequence[str] = tuple(TRIALS)) -> None:
    models = bench.models(names)
    header("Model", "Escapes", "Defects found", "Rejects", "Uninspected")
    for name, model in models.items():
        trial = TRIALS[name]
        options = *references(bench, trial), "--rules", forbid_all(model, bench.scratch)
        faulty = records("inspect", model, bench.path(f"{trial.faulty}/test/images"), *options)
        good = records("inspect", model, bench.path(trial.good), *options)
        row(
            name,
            tally(each["verdict"] == "pass" for each in faulty),
            tally(defects_found(truth(bench, trial), faulty)),
            tally(each["verdict"] != "pass" for each in good),
            tally(each["verdict"] == "uninspected" for each in faulty + good),
        )


def measure_new_designs(bench: Bench, model: Path) -> None:
    """The figure that DeepPCB's authors publish, and whether damage of a kind that has no label passes."""
    trial = TRIALS["pcb-paired"]
    options = references(bench, trial)
    found = records("detect", model, bench.path("pcb/test/images"), *options, "--min-score", 0.001)
    spoil_folder(bench.path(trial.good), spoilt := bench.scratch / "damaged", DAMAGED_BOARDS)
    folders, rules = [spoilt / kind for kind in DAMAGE], forbid_all(model, bench.scratch)
    damaged = records("inspect", model, *folders, *options, "--rules", rules)
    header("pcb-paired", "Measured")
    row("mAP at an IoU of 0.33", f"{mean_ap(truth(bench, trial), found):.2f}")
    for kind in DAMAGE:
        own = (each for each in damaged if Path(each["image"]).parent.name == kind)
        row(f"Good boards with a drawn {kind} that pass", tally(each["verdict"] == "pass" for each in own))


def references(bench: Bench, trial: Trial) -> tuple[object, ...]:
    return ("--reference", bench.path(trial.references)) if trial.references else ()


def truth(bench: Bench, trial: Trial) -> dict:
    return json.loads(bench.path(f"{trial.faulty}/test-truth.json").read_bytes())


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=TRIALS, default=list(TRIALS))
    options = parser.parse_args()
    with open_bench(options) as bench:
        measure(bench, options.sets)
        if "pcb-paired" in options.sets:
            measure_new_designs(bench, bench.model("pcb-paired"))


if __name__ == "__main__":
    main()
