"""`partsight train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import partsight
from partsight.cli.display.console import out as console
from partsight.cli.display.console import quoted
from partsight.cli.display.scores import print_scores
from partsight.cli.options import Good, Group, Images, SkipBad, Split, Tile, UnlabelledGood
from partsight.errors import PartsightError

if TYPE_CHECKING:
    from partsight.runtime.card import ModelCard

WEAK_AP50 = 50


def train(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Labelled sets: VOC, YOLO, COCO, LabelMe or CVAT.")
    ],
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write.")],
    minutes: Annotated[
        float | None, Option(metavar="M", help="Time for the whole command; 5 for the default model.")
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Train for N steps, repeatably.")] = None,
    seed: Annotated[int, Option(metavar="S", help="Decides the split, the start and the crops.")] = 0,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="default, fast, ssd300, fpef-ssd300, faster-rcnn or ace-faster-rcnn."),
    ] = None,
    good: Good = None,
    val: Annotated[Path | None, Option(metavar="DATA", help="Validate on this set.")] = None,
    val_images: Annotated[Path | None, Option(metavar="DIR", help="Like --images, for that set.")] = None,
    images: Images = None,
    split: Split = None,
    group: Group = None,
    skip_bad: SkipBad = False,
    unlabelled_good: UnlabelledGood = False,
    size: Annotated[
        int | None,
        Option(metavar="PIXELS", help="Short side of each image, in place of the automatic scale."),
    ] = None,
    tile: Tile = None,
    ace: Annotated[bool, Option("--ace", help="Even out the light with ACE, now and at run time.")] = False,
    backbone: Annotated[str | None, Option(metavar="NAME", help="Another backbone from timm.")] = None,
    backbone_weights: Annotated[
        Path | None, Option(metavar="FILE", help="The backbone's weights, in place of a download.")
    ] = None,
    batch: Annotated[int | None, Option(metavar="N", help="Crops or images in a step.")] = None,
    augment: Annotated[bool, Option(help="Vary the training images.")] = True,
    upsample: Annotated[
        str | None, Option(metavar="HOW", help="FPEF-SSD: nearest, bilinear or learned.")
    ] = None,
    anchor_scales: Annotated[
        str | None,
        Option(metavar="LIST", help="Faster R-CNN: sizes such as 32,64,128, or auto to fit the labels."),
    ] = None,
    alternating: Annotated[bool, Option("--alternating", help="Faster R-CNN: train in four stages.")] = False,
    start_from: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Start from an earlier model.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was broken off.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model at --out.")] = False,
) -> None:
    """Train a detector, choose its thresholds and export it."""
    from partsight.cli.display.progress import TrainingDisplay

    with TrainingDisplay() as display:
        partsight.train(
            data,
            out,
            minutes=minutes,
            steps=steps,
            seed=seed,
            model=model,
            good=good,
            val=val,
            val_images=val_images,
            images=images,
            split=split,
            group=group,
            skip_bad=skip_bad,
            unlabelled_good=unlabelled_good,
            size=size,
            tile=tile,
            ace=ace,
            backbone=backbone,
            backbone_weights=backbone_weights,
            batch=batch,
            augment=augment,
            upsample=upsample,
            anchor_scales=_scales(anchor_scales),
            alternating=alternating,
            start_from=start_from,
            resume=resume,
            overwrite=overwrite,
            listener=display,
        )
    if display.card is None:  # another process of the launcher's speaks for all
        return
    print_validation(display.card)
    if not display.card.training["finished"]:
        console.print("Stopped early. The same command with --resume trains for the rest of the time.")
    console.print(f"The model is in {out}, and {out / 'report.html'} shows its mistakes.")
    console.print(f"Next: partsight detect {quoted(out)} PHOTOGRAPHS --draw pictures")


def print_validation(card: "ModelCard") -> None:
    from pydantic import TypeAdapter

    from partsight.evaluation.metrics.scoring import Scores

    scores = TypeAdapter(Scores).validate_python(card.validation)
    seen = "also chose the thresholds" if card.validation["independent"] else "training has seen"
    console.print(f"\nOn the validation images, which {seen}:")
    print_scores(scores, console)
    if scores.ap50 is None or scores.ap50 < WEAK_AP50:
        console.print(
            "This model has not been shown to work. Train it for longer, or on more labelled images."
        )


def _scales(text: str | None) -> list[float] | Literal["auto"] | None:
    if text is None:
        return None
    if text == "auto":
        return "auto"
    try:
        return [float(scale) for scale in text.replace(",", " ").split()]
    except ValueError:
        raise PartsightError(
            f"--anchor-scales takes sizes such as 32,64,128, or auto, not {text!r}."
        ) from None
