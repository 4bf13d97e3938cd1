"""`partsight calibrate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from partsight.cli.display import console

SMALL_BOARD = 0.25  # of the frame


def calibrate(
    photo: Annotated[
        Path, Argument(help="A chessboard lying where the pieces will, seen by the same camera.")
    ],
    square_mm: Annotated[float, Option(metavar="MM", help="The side of one square, as printed.")],
    out: Annotated[Path, Option(metavar="FILE", help="The calibration to write, for --calibration.")],
) -> None:
    """Find the table's scale and perspective, to measure in millimetres."""

    from partsight.geometry import chessboard

    found = chessboard.calibrate(photo, square_mm, out)
    width, height = found.frame_size
    console.out.print(
        f"Found {found.corners} corners, which span {found.board_share:.0%} of the {width}x{height} frame.\n"
        f"A pixel in the middle is {found.mm_per_pixel:.4g} mm.\n"
        f"Error at the corners: {found.error_mm:.2g} mm (RMS), {found.worst_mm:.2g} mm at worst."
    )
    if found.board_share < SMALL_BOARD:
        console.out.print("Far from the board the error is larger. A board that fills the frame is best.")
    console.out.print(f"Wrote {out}. Measure with --calibration {console.quoted(out)}")
