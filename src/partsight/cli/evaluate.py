"""`partsight evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from partsight._utils.guard import guard_outputs
from partsight.cli import options
from partsight.cli.display.console import for_summary, tracked
from partsight.cli.display.scores import print_pieces, print_scores
from partsight.outputs.summary import summary_kind, write_summary


def evaluate(
    model_or_detections: Annotated[
        Path,
        Argument(
            metavar="MODEL_OR_DETECTIONS",
            help="A model's folder, the output of `detect --json`, or a COCO results list.",
        ),
    ],
    data: options.OptionalData = None,
    good: options.Good = None,
    bad: options.Bad = None,
    json_file: options.Json = None,
    min_score: Annotated[
        float | None,
        Option(metavar="S", help="Take precision and recall at this score, not at the model's thresholds."),
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write a report, as one HTML file.")] = None,
    reference: options.Reference = None,
    tile: options.Tile = None,
    images: options.Images = None,
    split: options.Split = None,
    skip_bad: options.SkipBad = False,
    unlabelled_good: options.UnlabelledGood = False,
) -> None:
    """Score a model, or anyone's detections, against labels.

    If DATA has several splits, its test split is scored, or else its val split. A model without classes
    needs no labels, only --good and --bad pieces.
    """
    from partsight.evaluation import evaluating
    from partsight.evaluation.report import REPORT_FILE
    from partsight.evaluation.truth import places_read

    if json_file:
        inputs = places_read(data, images, good, bad, reference)
        guard_outputs(
            (json_file, summary_kind("evaluate", "ap50", "hits")), (report, REPORT_FILE), inputs=inputs
        )
    result = evaluating.evaluate(
        model_or_detections,
        data,
        good=good,
        bad=bad,
        min_score=min_score,
        images=images,
        split=split,
        skip_bad=skip_bad,
        unlabelled_good=unlabelled_good,
        tile=tile,
        reference=reference,
        report=report,
        track=lambda samples: tracked(samples, "Detecting"),
    )
    write_summary(json_file, result.to_json())
    console = for_summary(json_file)
    if result.pieces:
        print_pieces(result.pieces, result.notes, console)
    else:
        print_scores(result, console)
    if result.fps is not None:
        console.print(f"Speed: {result.fps:.1f} frames per second, not counting decoding.")
    if report:
        console.print(f"The report is {report}.")
