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


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


_DATA = "A folder or annotation file: VOC, YOLO, COCO, LabelMe, CVAT or masks."
Data = Annotated[Path, Argument(metavar="DATA", help=_DATA)]
OptionalData = Annotated[Path | None, Argument(metavar="[DATA]", help=_DATA)]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model's folder.")]
Sources = Annotated[
    list[str],
    Argument(
        metavar="SOURCE...",
        help="Images, videos or folders of them; or a camera's number, or a stream's URL.",
    ),
]
Watch = Annotated[bool, Option("--watch", help="Follow a folder that a camera writes into, until Ctrl-C.")]
Draw = Annotated[Path | None, Option(metavar="DIR", help="Write each image or video with the results drawn.")]
OptionalRules = Annotated[
    Path | None,
    Option(metavar="FILE", help="What a good piece has, in TOML. A model without classes needs none."),
]
Reference = Annotated[
    list[Path] | None,
    Option(metavar="FILE|DIR", help="A photograph of a good piece, one for each design. May be repeated."),
]
Calibration = Annotated[
    Path | None, Option(metavar="FILE", help="From `partsight calibrate`, for sizes and places in mm.")
]
DeviceOption = Annotated[
    Device | None,
    Option(
        "--device",
        help="Where the model runs. By default the CPU for an INT8 model, else a GPU if there is one.",
    ),
]
Bad = Annotated[
    list[Path] | None,
    Option(metavar="DIR", help="Pieces known to be faulty, without labels. May be repeated."),
]
Good = Annotated[
    list[Path] | None, Option(metavar="DIR", help="Pieces known to be good, without labels. May be repeated.")
]
Tile = Annotated[
    int | None, Option(metavar="PIXELS", help="The papers' models: read images in squares of this side.")
]
Images = Annotated[
    Path | None, Option(metavar="DIR", help="The photographs, if they are not with the labels.")
]
Split = Annotated[str | None, Option(metavar="NAME", help="Read only this split of DATA.")]
SkipBad = Annotated[
    bool, Option("--skip-bad", help="Go on without the images whose file or labels cannot be read.")
]
UnlabelledGood = Annotated[
    bool, Option("--unlabelled-good", help="Images without a label file are good pieces.")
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
