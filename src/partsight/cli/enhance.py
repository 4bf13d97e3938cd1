"""`partsight enhance`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from partsight._utils.guard import guard_outputs
from partsight.cli.display import console
from partsight.errors import ImageError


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

    from partsight.images import probe, read_rgb
    from partsight.images.ace import ace, check_settings
    from partsight.outputs.annotated import PICTURE, picture_path, save_picture
    from partsight.sources.files import list_images

    check_settings(slope, scaling)
    files = list_images(sources, leave_out=out)
    jobs = [(file, picture_path(out, file.name)) for file in files]
    guard_outputs(*((path, PICTURE) for _, path in jobs), inputs=(file.path for file in files))
    failures = 0
    for file, target in console.tracked(jobs, "Enhancing"):
        try:
            rgb = read_rgb(file.path, probe(file.path).bit_depth)
            save_picture(target, ace(rgb, slope, scaling=scaling.value))
        except ImageError as error:
            console.err.print(f"Skipped {file.name}. {error}")
            failures += 1
    console.out.print(f"Enhanced {len(files) - failures} of {len(files)} images into {out}.")
    if failures:
        raise Exit(2)
