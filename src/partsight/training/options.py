"""What a user can ask of training, written once.

`partsight.train`, the command line and the check of a resumed run are all made from these fields.
"""

import math
import os
import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from partsight.errors import TrainingError

DEFAULT_MINUTES = 5.0
FOR_FASTER_RCNN = "anchor_scales", "alternating", "constant_rate"
FOR_DETECTORS = "model", "steps", "batch", "tile", "ace", "upsample", *FOR_FASTER_RCNN
FOR_LABELS = "model", "images", "split", "tile", "batch", "upsample", *FOR_FASTER_RCNN


class Help(NamedTuple):
    """An option without one means the same in other commands, and is described with them."""

    text: str
    metavar: str | None = None


@dataclass(frozen=True, kw_only=True)
class Options:
    data: Annotated[tuple[Path, ...], Help("Labelled sets: VOC, YOLO, COCO, LabelMe or CVAT.", "DATA")] = ()
    out: Annotated[Path, Help("The model folder to write.", "MODEL")]
    minutes: Annotated[float | None, Help("Time for the whole command; 5 for the default model.", "M")] = None
    steps: Annotated[int | None, Help("Train for N steps, repeatably.", "N")] = None
    seed: Annotated[int, Help("Decides the split, the start and the crops.", "S")] = 0
    model: Annotated[
        str | None, Help("default, fast, ssd300, fpef-ssd300, faster-rcnn or ace-faster-rcnn.", "NAME")
    ] = None
    good: Annotated[tuple[Path, ...], Help("Good pieces, without label files. May be repeated.", "DIR")] = ()
    bad: Annotated[tuple[Path, ...], Help("Faulty pieces, without label files. May be repeated.", "DIR")] = ()
    reference: Annotated[
        tuple[Path, ...],
        Help("A photograph of a good piece, one for each design. May be repeated.", "FILE|DIR"),
    ] = ()
    part: Annotated[tuple[str, ...], Help("A class that good pieces hold. May be repeated.", "NAME")] = ()
    defect: Annotated[tuple[str, ...], Help("A class that fails a piece. May be repeated.", "NAME")] = ()
    rules: Annotated[Path | None, Help("A rules file, whose ignored areas are not learnt.", "FILE")] = None
    whole_frame: Annotated[bool, Help("Judge all of the frame, and never the piece alone.")] = False
    val: Annotated[Path | None, Help("Validate on this set.", "DATA")] = None
    val_images: Annotated[Path | None, Help("Like --images, for that set.", "DIR")] = None
    images: Path | None = None
    split: str | None = None
    group: str | None = None
    skip_bad: bool = False
    unlabelled_good: bool = False
    size: Annotated[
        int | None, Help("Short side of each image, in place of the automatic scale.", "PIXELS")
    ] = None
    tile: int | None = None
    ace: Annotated[bool, Help("Even out the light with ACE, now and at run time.")] = False
    backbone: Annotated[str | None, Help("Another backbone from timm.", "NAME")] = None
    backbone_weights: Annotated[
        tuple[Path, ...],
        Help("Weights in place of a download: a file, or a folder of them. May be repeated.", "PATH"),
    ] = ()
    batch: Annotated[int | None, Help("A step's size: images, or crops of 128 px or more.", "N")] = None
    augment: Annotated[bool, Help("Vary the training images.")] = True
    upsample: Annotated[str | None, Help("FPEF-SSD: nearest, bilinear or learned.", "HOW")] = None
    anchor_scales: Annotated[
        tuple[float, ...] | Literal["auto"] | None,
        Help("Faster R-CNN: sizes such as 32,64,128, or auto to fit the labels.", "LIST"),
    ] = None
    alternating: Annotated[bool, Help("Faster R-CNN: train in four stages.")] = False
    constant_rate: Annotated[bool, Help("Faster R-CNN: never lower the learning rate.")] = False
    device: Annotated[str | None, Help("cpu, cuda, cuda:N or mps. By default, a GPU that works.", "NAME")] = (
        None
    )
    start_from: Annotated[Path | None, Help("Start from an earlier model.", "MODEL")] = None
    resume: Annotated[bool, Help("Go on with a run that was broken off.")] = False
    overwrite: Annotated[bool, Help("Replace the model at --out.")] = False

    def __post_init__(self) -> None:
        for name, kind in KINDS.items():
            object.__setattr__(self, name, _converted(getattr(self, name), kind))
        object.__setattr__(self, "anchor_scales", _anchor_scales(self.anchor_scales))

        numbers = [(name, getattr(self, name)) for name in ("minutes", "steps", "size", "tile", "batch")]
        if isinstance(self.anchor_scales, tuple):
            numbers += [("anchor_scales", scale) for scale in self.anchor_scales or (0,)]
        for name, value in numbers:
            if value is not None and not 0 < value < math.inf:
                raise TrainingError(f"{flag(name)} must be a number above 0, not {value}.")
        if not 0 <= self.seed < 2**63:
            raise TrainingError(f"--seed must be a whole number from 0 to 2^63 - 1, not {self.seed}.")
        if self.device and not re.fullmatch(r"cpu|mps|cuda(:\d+)?", self.device):
            raise TrainingError(f"--device takes cpu, cuda, cuda:N or mps, not {self.device!r}.")
        if not self.data and (given := self.given(*FOR_LABELS)):
            raise TrainingError(f"Without labelled DATA there is no use for {given}. Leave that out.")
        if self.start_from and (
            given := self.given("backbone", "backbone_weights", "upsample", "anchor_scales")
        ):
            raise TrainingError(f"--from brings its own network. Leave out {given}.")

    def given(self, *names: str) -> str:
        """Those of the named options that are set, as the command line spells them."""
        return " and ".join(flag(name) for name in names if getattr(self, name))

    def settings(self) -> dict[str, Any]:
        """What a resumed run must share, by flag. Files may move, so their contents are compared instead."""
        return {
            flag(name): getattr(self, name)
            for name, kind in KINDS.items()
            if kind not in (*ONE_PATH, MANY_PATHS) and name not in ("device", "resume", "overwrite")
        }


ONE_PATH, MANY_PATHS, MANY_NAMES = (Path, Path | None), tuple[Path, ...], tuple[str, ...]
HELP: dict[str, Help] = {
    field.name: text for field in fields(Options) for text in getattr(field.type, "__metadata__", ())
}
KINDS: dict[str, Any] = {
    field.name: getattr(field.type, "__origin__", field.type) for field in fields(Options)
}


def flag(name: str) -> str:
    return "--" + name.removeprefix("start_").replace("_", "-")


def _converted(value: Any, kind: Any) -> Any:
    """A path may be given as text, and one path or name in place of several."""
    if kind == MANY_NAMES:
        return (value,) if isinstance(value, str) else tuple(value or ())
    if kind == MANY_PATHS:
        return tuple(map(Path, [value] if isinstance(value, str | os.PathLike) else value or ()))
    return Path(value) if kind in ONE_PATH and value is not None else value


def _anchor_scales(value: Any) -> Any:
    if not isinstance(value, str):
        return None if value is None else tuple(value)
    try:
        return value if value == "auto" else tuple(map(float, value.replace(",", " ").split()))
    except ValueError:
        raise TrainingError(
            f"--anchor-scales takes sizes such as 32,64,128, or auto, not {value!r}."
        ) from None
