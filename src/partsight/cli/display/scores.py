"""Print scores, for every command that has some."""

from typing import TYPE_CHECKING

from rich.console import Console

from partsight.cli.display.console import table

if TYPE_CHECKING:
    from partsight.evaluation.metrics.scoring import Scores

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
    for note in scores.notes:
        console.print(note)


def figure(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
