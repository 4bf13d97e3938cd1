"""`partsight train`."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import partsight
from partsight.cli.display.console import out as console
from partsight.cli.display.console import quoted
from partsight.cli.display.scores import print_scores
from partsight.cli.options import Group, Images, SkipBad, Split, Tile, UnlabelledGood
from partsight.training.options import HELP, KINDS, MANY_NAMES, MANY_PATHS, Options, flag

if TYPE_CHECKING:
    from partsight.runtime.card import ModelCard

WEAK_AP50 = 50
SHARED = {
    "images": Images,
    "split": Split,
    "group": Group,
    "skip_bad": SkipBad,
    "unlabelled_good": UnlabelledGood,
    "tile": Tile,
}


def train(out: Path, **options: Any) -> None:
    """Train on labelled sets, on good pieces or on both; choose thresholds and export."""
    from partsight.cli.display.progress import TrainingDisplay

    with TrainingDisplay() as display:
        partsight.train(out=out, listener=display, **options)
    if display.card is None:  # another process of the launcher's speaks for all
        return
    if display.card.has_classes and options["data"]:
        print_validation(display.card)
    if not display.card.training["finished"]:
        console.print("Stopped early. The same command with --resume trains for the rest of the time.")
    console.print(f"The model is in {out}, and {out / 'report.html'} shows its mistakes.")
    command = "inspect" if display.card.knows_roles else "detect"
    console.print(f"Next: partsight {command} {quoted(out)} PHOTOGRAPHS --draw pictures")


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


def _for_typer(option: inspect.Parameter) -> inspect.Parameter:
    name = option.name
    if name in SHARED:
        return option.replace(annotation=SHARED[name])
    kind, (text, metavar) = KINDS[name], HELP[name]
    if kind in (MANY_PATHS, MANY_NAMES):
        kind, option = (
            list[Path] | None if kind == MANY_PATHS else list[str] | None,
            option.replace(default=None),
        )
    elif name == "anchor_scales":
        kind = str | None
    if name == "data":
        return option.replace(annotation=Annotated[kind, Argument(metavar=metavar, help=text)])
    spelling = f"{flag(name)}/--no-{name}" if option.default is True else flag(name)
    return option.replace(annotation=Annotated[kind, Option(spelling, metavar=metavar, help=text)])


train.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [_for_typer(option) for option in inspect.signature(Options).parameters.values()]
)
train.__annotations__ = {}  # Typer would prefer these to the signature's
