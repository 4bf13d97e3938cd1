"""`partsight enhance`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from partsight.cli.display import console


class Scaling(StrEnum):
    PAPER = "paper"
    MIN_MAX = "min-max"


def enhance(
    sources: Annotated[list[Path], Argument(metavar="IMAGE...", help="Images, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go, under their own names.")],
    slope: Annotated[float, Option(help="Strength of the contrast; 20 is harsh.")] = 5,
    scaling: Annotated[
        Scaling, Option(help="paper centres on mid-grey and may clip; min-max never clips.")
    ] = Scaling.PAPER,
) -> None:
    """Even out the lighting of photographs with ACE."""
    from partsight.pipelines import enhancing

    results = enhancing.enhance(sources, out, slope=slope, scaling=scaling.value, stream=True)
    for result in console.tracked(iter(results), "Enhancing", results.total):
        if result.error:
            console.err.print(f"Skipped {result.origin.name}. {result.error}")
    console.out.print(f"Enhanced {results.counts().total()} of {results.total} images into {out}.")
    if results.errors:
        raise Exit(2)
