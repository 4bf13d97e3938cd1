"""Teach the `pcb` model the first good test boards that it rejects, and judge all test boards again.

python -m benchmarks.verdicts.unlearning DATA SETS [--keep DIR] [--taught 17]
"""

import json
import shutil

import numpy as np

from benchmarks.common.bench import Bench, bench_parser, open_bench
from benchmarks.common.defect_scores import defects_found
from benchmarks.common.markdown import header, row, tally
from benchmarks.common.processes import partsight, records
from benchmarks.common.rule_files import forbid_all
from partsight import load_inspector
from partsight.images import find_images, read_rgb

SHIFT = 5  # px


def measure(bench: Bench, count: int) -> None:
    before, after, lesson = bench.model("pcb"), bench.scratch / "taught", bench.scratch / "lesson"
    rules, good = forbid_all(before, bench.scratch), find_images(bench.path("pcb/good"))
    inspector = load_inspector(before, rules)
    taught = [path for path in good if not inspector.inspect(path).passed][:count]
    if not taught:
        print("\nThe model rejects no good board, so there is nothing to teach.")
        return
    lesson.mkdir()
    for path in taught:
        shutil.copyfile(path, lesson / path.name)
    cost = partsight("train", "--from", before, "--good", lesson, "--out", after)
    print(f"\nTeaching took {cost.seconds:.0f} s.")

    edges = (SHIFT, 0), (SHIFT, 0), (0, 0)
    moved = [np.pad(read_rgb(path), edges, "edge")[:-SHIFT, :-SHIFT] for path in taught]
    groups = taught, moved, [path for path in good if path not in taught]
    truth = json.loads(bench.path("pcb/test-truth.json").read_bytes())
    header("Model", "Taught boards rejected", "The same, moved", "Other rejects", "Escapes", "Defects found")
    for name, model in ("Before", before), ("After", after):
        inspector = load_inspector(model, rules)
        faulty = records("inspect", model, bench.path("pcb/test/images"), "--rules", rules)
        row(
            name,
            *(tally(not inspector.inspect(piece).passed for piece in group) for group in groups),
            tally(each["verdict"] == "pass" for each in faulty),
            tally(defects_found(truth, faulty)),
        )


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--taught", type=int, default=17, help="boards, at most")
    options = parser.parse_args()
    with open_bench(options) as bench:
        measure(bench, options.taught)


if __name__ == "__main__":
    main()
