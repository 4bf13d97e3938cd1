"""Train on good pieces alone, with no options, and score the verdicts on all test pieces.

    python -m benchmarks.verdicts.good_pieces_alone DATA SETS [--keep DIR] [--sets bottle plate]

The set `panel-located` is `panel` with one of its good pieces as a reference.
"""

from collections.abc import Sequence

from benchmarks.common.bench import GOOD_PIECE_SETS, Bench, bench_parser, open_bench
from benchmarks.common.markdown import header, row, tally
from benchmarks.common.piece_scores import score_pieces
from benchmarks.common.processes import model_card, records

NAMES = *GOOD_PIECE_SETS, "panel-located"


def measure(bench: Bench, names: Sequence[str] = GOOD_PIECE_SETS) -> None:
    models = bench.models(names)
    header(
        "Set", "AUROC", "Escapes", "Rejects", "Expected rejects, %", "Pointed at", "Seconds to train", "GB"
    )
    for name, model in models.items():
        test = bench.path(f"{name.removesuffix('-located')}/test")
        scored = score_pieces(records("inspect", model, test), test.parent / "ground_truth")
        expected = (model_card(model).get("anomalies") or {}).get("expected_rejects")
        row(
            name,
            scored.auroc,
            tally(scored.escapes),
            tally(scored.rejects),
            "" if expected is None else expected,
            tally(scored.pointed_at) if scored.pointed_at else "",
            *bench.training_cost(model),
        )


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=NAMES, default=NAMES)
    options = parser.parse_args()
    with open_bench(options) as bench:
        measure(bench, options.sets)


if __name__ == "__main__":
    main()
