"""`partsight compare`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from rich.markup import escape
from typer import Argument, Option

from partsight._utils.guard import guard_outputs
from partsight._utils.text import counted
from partsight.cli import options
from partsight.cli.display.console import for_summary, table, tracked
from partsight.cli.display.scores import figure
from partsight.errors import PartsightError
from partsight.outputs.summary import summary_kind, write_summary

if TYPE_CHECKING:
    from partsight.analysis.compare.comparison import ModelComparison


class Metric(StrEnum):
    VOC = "voc"
    VOC07 = "voc07"
    AP50 = "ap50"
    COCO = "coco"


# Its description, its field for a class, and its field for the mean.
METRICS = {
    Metric.VOC: ("VOC all-point AP at IoU 0.5", "voc_ap", "voc_map"),
    Metric.VOC07: ("VOC 2007 11-point AP at IoU 0.5", "voc07_ap", "voc07_map"),
    Metric.AP50: ("COCO AP at IoU 0.5", "ap50", "ap50"),
    Metric.COCO: ("COCO AP over IoU 0.5 to 0.95", "ap", "ap"),
}
ALSO = {"COCO AP": "ap", "COCO AP small": "ap_small", "frames per second": "fps"}


def compare(
    subjects: Annotated[
        list[Path],
        Argument(
            metavar="MODEL_OR_DETECTIONS...",
            help="Models' folders, outputs of `detect --json`, and COCO results lists.",
        ),
    ],
    data: Annotated[Path, Option("--data", metavar="DATA", help="The labelled images to score on.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new or empty folder for loss curves and pictures.")
    ] = None,
    json_file: options.Json = None,
    metric: Annotated[Metric, Option(help="The AP that the table gives for each class.")] = Metric.VOC,
    min_score: Annotated[
        float | None,
        Option(metavar="S", help="Draw from this score, not from a model's thresholds or a file's 0.25."),
    ] = None,
    images: options.Images = None,
    split: options.Split = None,
    skip_bad: options.SkipBad = False,
    unlabelled_good: options.UnlabelledGood = False,
) -> None:
    """Score several models, or anyone's detections, side by side.

    If DATA has several splits, its test split is scored, or else its val split.
    """
    from partsight.analysis import compare as comparing
    from partsight.data.reading.layout import places_of

    inputs = places_of(data, images) + [path for path in subjects if not path.is_dir()]
    guard_outputs((json_file, summary_kind("compare", "subjects")), inputs=inputs)
    if out and json_file and json_file.resolve() == out.resolve():
        raise PartsightError(f"{json_file} is the folder for --out. Give --json the name of a file.")
    comparison = comparing.compare(
        subjects,
        data,
        out=out,
        min_score=min_score,
        images=images,
        split=split,
        skip_bad=skip_bad,
        unlabelled_good=unlabelled_good,
        track=lambda name: partial(tracked, description=escape(name)),
    )
    console = for_summary(json_file)
    _print(comparison, metric, console)
    for name in comparison.without_curves:
        console.print(f"{name}: No training history, so no curves.")
    if out:
        console.print(f"The pictures are in {out}.")
    write_summary(json_file, comparison.to_json())  # last, so that it may lie in the new folder


def _print(comparison: "ModelComparison", metric: Metric, console: Console) -> None:
    description, of_class, mean = METRICS[metric]
    results = [candidate.scores for candidate in comparison.candidates]
    by_name = [{row.name: getattr(row, of_class) for row in result.classes} for result in results]
    figures = table(
        ["class", *(candidate.name for candidate in comparison.candidates)],
        [(name, *(figure(aps.get(name)) for aps in by_name)) for name in comparison.truth.dataset.classes],
    )
    figures.add_section()
    figures.add_row("mAP", *(figure(getattr(result, mean)) for result in results), style="bold")
    for title, field in ALSO.items():
        if field != mean:
            figures.add_row(title, *(figure(getattr(result, field)) for result in results))
    if any(result.known_images for result in results):
        known = ("-" if result.known_images is None else str(result.known_images) for result in results)
        figures.add_row("images seen in training", *known, style="yellow")
    console.print(figures)
    console.print(f"Classes and mAP: {description}, on {counted(results[0].images, 'image')}.")
    for note in comparison.truth.notes:
        console.print(note)
    for candidate in comparison.candidates:
        if candidate.dataset.classes != comparison.truth.dataset.classes:
            console.print(f"{candidate.name}: It has no classes, so every object counts as an anomaly.")
        for note in candidate.scores.notes:
            console.print(f"{candidate.name}: {note}")
