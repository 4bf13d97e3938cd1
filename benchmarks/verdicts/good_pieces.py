"""Train on good pieces, with no options, and score the verdicts on the test pieces.

    python -m benchmarks.verdicts.good_pieces DATA SETS [--keep DIR] [--sets bottle] [--bad 20] [--seeds 3]

`--bad` adds so many faulty pieces without labels, spread evenly over the set's `few/train/defect`. Every
third test piece served to design the method, so the other two thirds are scored apart too. The set
`panel-located` is `panel` with one of its good pieces as a reference.
"""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.common.bench import GOOD_PIECE_SETS, Bench, bench_parser, open_bench
from benchmarks.common.markdown import header, row, tally
from benchmarks.common.piece_scores import PieceScores, held_back, score_pieces
from benchmarks.common.processes import model_card, records

NAMES = *GOOD_PIECE_SETS, "panel-located"
WITH_FAULTY = "thread", "sensor", "fabric", "commutator", "spindle"
SCORES = "AUROC", "Escapes", "Rejects"


def measure(bench: Bench, names: Sequence[str] = GOOD_PIECE_SETS, bad: int = 0, seeds: int = 1) -> None:
    options = [
        {name: value for name, value in (("bad", bad), ("seed", seed)) if value} for seed in range(seeds)
    ]
    models = [(name, model) for each in options for name, model in bench.models(names, **each).items()]
    of_all = (f"{title} of all" for title in SCORES)
    header("Model", *SCORES, *of_all, "Expected rejects, %", "Pointed at", "Seconds to train", "GB")
    for name, model in models:
        test = bench.path(f"{name.removesuffix('-located')}/test")
        lines, unseen = records("inspect", model, test), {*held_back(test)}
        every = score_pieces(lines, test.parent / "ground_truth")
        row(
            model.name,
            *cells(score_pieces([line for line in lines if Path(line["image"]) in unseen])),
            *cells(every),
            model_card(model)["anomalies"]["expected_rejects"],
            tally(every.pointed_at) if every.pointed_at else "",
            *bench.training_cost(model),
        )


def measure_both(bench: Bench) -> None:
    measure(bench)
    measure(bench, WITH_FAULTY, bad=20)


def cells(scores: PieceScores) -> tuple[object, ...]:
    return scores.auroc, tally(scores.escapes), tally(scores.rejects)


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=NAMES)
    parser.add_argument("--bad", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    with open_bench(options) as bench:
        measure(bench, options.sets or (WITH_FAULTY if options.bad else NAMES), options.bad, options.seeds)


if __name__ == "__main__":
    main()
