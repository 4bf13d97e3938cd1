"""`partsight explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from partsight._utils.extras import require_training
from partsight._utils.guard import NEW_FOLDER, guard_outputs
from partsight.cli import options
from partsight.cli.display import console
from partsight.errors import PartsightError


def explain(
    model: options.Model,
    image: Annotated[Path, Argument(metavar="IMAGE", help="One photograph.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the pictures.")],
    channels: Annotated[
        str | None,
        Option(
            metavar="1,5,9", help="The channels to show, counted from 0. Otherwise, those that vary most."
        ),
    ] = None,
    reference: options.Reference = None,
) -> None:
    """Show what each level of a model sees and finds in an image."""
    from partsight.images import read_rgb
    from partsight.runtime.model_folder import read_card

    chosen = [] if channels is None else _numbers(channels)
    guard_outputs((out, NEW_FOLDER))
    card = read_card(model)
    rgb = read_rgb(image, card.preprocessing.bit_depth)
    require_training("Looking inside a model")

    from partsight.analysis.explain.feature_maps import write_explanation
    from partsight.models.probing import probe_levels

    levels = probe_levels(model, card, rgb, reference)
    found = write_explanation(levels, card, rgb, out, chosen)
    rows = [
        (
            level.name,
            f"{level.source.shape[2]}x{level.source.shape[1]}",
            len(level.source),
            "-" if level.fused is None else len(level.fused),
            len(own),
        )
        for level, own in zip(levels, found, strict=True)
    ]
    console.out.print(console.table(("level", "cells", "channels", "after fusion", "detections"), rows))
    console.out.print(f"The pictures are in {out}.")


def _numbers(text: str) -> list[int]:
    try:
        return list(dict.fromkeys(int(part) for part in text.split(",")))
    except ValueError:
        raise PartsightError(f"--channels takes whole numbers such as 1,5,9, not {text!r}.") from None
