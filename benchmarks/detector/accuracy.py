"""Train a detector with no options, and score it on the test images.

    python -m benchmarks.detector.accuracy DATA SETS [--keep DIR] [--sets bolts pcb-plain] [--minutes 2.5]
        [--seed 1] [--pycocotools]

`pcb-plain` is `pcb` without its good boards. Run nothing else meanwhile: training follows the clock.
"""

import json
from collections.abc import Sequence

from benchmarks.common.bench import Bench, bench_parser, open_bench
from benchmarks.common.coco_reference import coco_results, coco_scores
from benchmarks.common.markdown import header, row
from benchmarks.common.processes import model_card, records, scores
from benchmarks.common.script import require

NAMES = "bolts", "pcb-plain", "screws", "bccd", "steel", "bolts-fast", "fasteners"


def measure(bench: Bench, names: Sequence[str] = NAMES, *, check: bool = False, **options: object) -> None:
    """With `check`, pycocotools scores the output of `detect` too. The options go to `train`."""
    models = bench.models(names, **options)
    header("Model", "AP50 / AP", "Steps", "Seconds to train", "GB", *["pycocotools"] * check)
    for name, model in models.items():
        test = bench.path(f"{name.partition('-')[0]}/test")
        ours, steps = scores(model, test), model_card(model)["training"]["steps"]
        cells = [name, f"{ours['ap50']:.1f} / {ours['ap']:.1f}", steps, *bench.training_cost(model)]
        if check:
            truth = json.loads(bench.path(f"{test.parent.name}/test-truth.json").read_bytes())
            theirs = coco_scores(
                truth, coco_results(truth, records("detect", model, test, "--min-score", 0.001))
            )
            cells.append(f"{theirs.ap50:.1f} / {theirs.ap:.1f}")
        row(*cells)


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=(*NAMES, "pcb"), default=NAMES)
    parser.add_argument("--minutes", type=float, help="in place of the default five")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--pycocotools", action="store_true", help="score with pycocotools too")
    options = parser.parse_args()
    if options.pycocotools:
        require("pycocotools")
    given = {name: value for name in ("minutes", "seed") if (value := getattr(options, name))}
    with open_bench(options) as bench:
        measure(bench, options.sets, check=options.pycocotools, **given)


if __name__ == "__main__":
    main()
