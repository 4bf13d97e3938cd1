"""Train on a few faulty pieces and some good ones, and judge the test pieces under a rule of no defects.

python -m benchmarks.verdicts.few_examples DATA SETS [--keep DIR] [--sets commutator spindle] [--seed 1]
"""

from benchmarks.common.bench import bench_parser, open_bench
from benchmarks.common.markdown import header, row, tally
from benchmarks.common.piece_scores import score_pieces
from benchmarks.common.processes import records
from benchmarks.common.rule_files import forbid_all

NAMES = "commutator", "spindle"


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with open_bench(options) as bench:
        seed = {"seed": options.seed} if options.seed else {}
        models = bench.models([f"{name}-few" for name in options.sets], **seed)
        header("Set", "Escapes", "Rejects", "Seconds to train", "GB")
        for name, model in models.items():
            test, rules = bench.path(f"{name.removesuffix('-few')}/test"), forbid_all(model, bench.scratch)
            scored = score_pieces(records("inspect", model, test, "--rules", rules))
            row(name, tally(scored.escapes), tally(scored.rejects), *bench.training_cost(model))


if __name__ == "__main__":
    main()
