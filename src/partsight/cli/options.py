"""Arguments and options that mean the same in every command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class LabelFormat(StrEnum):
    voc = "voc"
    yolo = "yolo"
    coco = "coco"
    labelme = "labelme"


Data = Annotated[
    Path, Argument(metavar="DATA", help="A folder or annotation file: VOC, YOLO, COCO, LabelMe or CVAT.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model's folder.")]
Images = Annotated[
    Path | None, Option(metavar="DIR", help="The photographs, if they are not with the labels.")
]
Split = Annotated[str | None, Option(metavar="NAME", help="Read only this split of DATA.")]
SkipBad = Annotated[
    bool, Option("--skip-bad", help="Go on without the images whose file or labels cannot be read.")
]
UnlabelledGood = Annotated[
    bool, Option("--unlabelled-good", help="Images without a label file are good parts, not unlabelled.")
]
Group = Annotated[
    str | None,
    Option(
        metavar="REGEX", help="Finds the part or lot number in an image's name or path; a lot stays whole."
    ),
]
Json = Annotated[
    Path | None, Option("--json", metavar="FILE", help="Write the results as JSON; - is standard output.")
]
