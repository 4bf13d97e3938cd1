"""Print scores, for every command that has some."""

from typing import TYPE_CHECKING

from rich.console import Console

from partsight.cli.console import table

if TYPE_CHECKING:
    from partsight.evaluation.scoring import Scores

HEADINGS = ("class", "objects", "AP", "AP50", "VOC AP", "threshold", "precision", "recall")


def print_scores(scores: "Scores", console: Console) -> None:
    rows = [
        (
            row.name,
            row.objects,
            *map(_figure, (row.ap, row.ap50, row.voc_ap)),
            _figure(row.threshold, digits=3),
            *map(_figure, (row.precision, row.recall)),
        )
        for row in scores.classes
    ]
    classes = table(HEADINGS, rows)
    classes.collapse_padding = True  # leaves the names room in 80 columns
    classes.add_row(
        "all",
        str(scores.objects),
        *map(_figure, (scores.ap, scores.ap50, scores.voc_map)),
        "",
        *map(_figure, (scores.precision, scores.recall)),
        style="bold",
    )
    console.print(classes)
    console.print(
        f"COCO AP {_figure(scores.ap)}, AP50 {_figure(scores.ap50)}, AP75 {_figure(scores.ap75)}; "
        f"small {_figure(scores.ap_small)}, medium {_figure(scores.ap_medium)}, "
        f"large {_figure(scores.ap_large)}"
    )
    console.print(
        f"VOC mAP {_figure(scores.voc07_map, digits=2)} (11-point), "
        f"{_figure(scores.voc_map, digits=2)} (all-point)"
    )
    console.print(
        f"Images: {scores.images}. Objects found: {scores.hits}, missed: {scores.objects - scores.hits}. "
        f"False alarms: {scores.false_alarms}."
    )
    for note in scores.notes:
        console.print(note)


def _figure(figure: float | None, digits: int = 1) -> str:
    return "-" if figure is None else f"{figure:.{digits}f}"
