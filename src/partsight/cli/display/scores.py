"""Print scores, for every command that has some."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.console import Console

from partsight.cli.display.console import table

if TYPE_CHECKING:
    from partsight.evaluation.metrics.intervals import Rate
    from partsight.evaluation.metrics.scoring import Scores
    from partsight.evaluation.pieces import PieceScores
    from partsight.evaluation.tradeoff import Point

HEADINGS = ("class", "objects", "AP", "AP50", "VOC AP", "threshold", "precision", "recall")


def print_scores(scores: "Scores", console: Console) -> None:
    rows = [
        (
            row.name,
            row.objects,
            *map(figure, (row.ap, row.ap50, row.voc_ap)),
            figure(row.threshold, digits=3),
            *map(figure, (row.precision, row.recall)),
        )
        for row in scores.classes
    ]
    classes = table(HEADINGS, rows)
    classes.collapse_padding = True  # leaves the names room in 80 columns
    classes.add_row(
        "all",
        str(scores.objects),
        *map(figure, (scores.ap, scores.ap50, scores.voc_map)),
        "",
        *map(figure, (scores.precision, scores.recall)),
        style="bold",
    )
    console.print(classes)
    console.print(
        f"COCO AP {figure(scores.ap)}, AP50 {figure(scores.ap50)}, AP75 {figure(scores.ap75)}; "
        f"small {figure(scores.ap_small)}, medium {figure(scores.ap_medium)}, "
        f"large {figure(scores.ap_large)}"
    )
    if scores.ap_uncapped is not None:
        console.print(
            f"Without COCO's cap: AP {figure(scores.ap_uncapped)}, AP50 {figure(scores.ap50_uncapped)}"
        )
    console.print(
        f"VOC mAP {figure(scores.voc07_map, digits=2)} (11-point), "
        f"{figure(scores.voc_map, digits=2)} (all-point)"
    )
    console.print(
        f"Images: {scores.images}. Objects found: {scores.hits}, missed: {scores.objects - scores.hits}. "
        f"False alarms: {scores.false_alarms}."
    )
    if scores.objects and scores.exact_counts is not None:
        console.print(f"The count of every class is exact in {figure(scores.exact_counts)}% of the images.")
    for note in scores.notes:
        console.print(note)


def print_pieces(pieces: "PieceScores", notes: Sequence[str], console: Console) -> None:
    print_rates(pieces.escapes, pieces.false_rejects, console)
    if pieces.auroc is not None:
        print_tradeoff(pieces.tradeoff, console)
        console.print(f"AUROC {figure(pieces.auroc)}")
    for note in notes:
        console.print(note)


def print_rates(
    escapes: "Rate", false_rejects: "Rate", console: Console, others: Mapping[str, "Rate"] | None = None
) -> None:
    rates = {
        "escapes (faulty, passed)": escapes,
        "false rejects (good, failed)": false_rejects,
        **(others or {}),
    }
    rows = [(what, *rate_cells(rate)) for what, rate in rates.items()]
    console.print(table(("pieces", "count", "%", "95% bounds"), rows))


def print_tradeoff(points: Sequence["Point"], console: Console) -> None:
    from partsight.evaluation.tradeoff import highlights

    if len(shown := highlights(points)) < 2:
        console.print("No other limit would make fewer errors of either kind.")
        return
    console.print("What other limits would do. To use one, write it at the top of the rules: limit = 0.9")
    rows = [
        (
            f"{point.limit:.3g}" + " (in use)" * point.in_use,
            *rate_cells(point.escapes)[:2],
            *rate_cells(point.false_rejects)[:2],
        )
        for point in shown
    ]
    console.print(table(("limit", "escapes", "%", "false rejects", "%"), rows))


def rate_cells(rate: "Rate") -> tuple[str, str, str]:
    return f"{rate.count} of {rate.of}", figure(rate.rate), rate.bounds


def figure(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
