"""What a user can ask of training. `partsight.train` documents each."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from partsight.errors import TrainingError

DEFAULT_MINUTES = 5.0


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    sources: tuple[Path, ...]
    images: Path | None = None
    split: str | None = None
    val: Path | None = None
    val_images: Path | None = None
    good: Path | None = None
    group: str | None = None
    skip_bad: bool = False
    unlabelled_good: bool = False


@dataclass(frozen=True, kw_only=True)
class Options:
    out: Path
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    model: str | None = None
    batch: int | None = None
    augment: bool = True
    size: int | None = None
    tile: int | None = None
    ace: bool = False
    backbone: str | None = None
    backbone_weights: Path | None = None
    upsample: str | None = None
    anchor_scales: tuple[float, ...] | Literal["auto"] | None = None
    alternating: bool = False
    start_from: Path | None = None
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        numbers = [(name, getattr(self, name)) for name in ("minutes", "steps", "size", "tile", "batch")]
        if isinstance(self.anchor_scales, tuple):
            numbers += [("anchor-scales", scale) for scale in self.anchor_scales or (0,)]
        for name, value in numbers:
            if value is not None and not 0 < value < math.inf:
                raise TrainingError(f"--{name} must be a number above 0, not {value}.")
        if not 0 <= self.seed < 2**63:
            raise TrainingError(f"--seed must be a whole number from 0 to 2^63 - 1, not {self.seed}.")
        if self.start_from and (
            given := self.given("backbone", "backbone_weights", "upsample", "anchor_scales")
        ):
            raise TrainingError(f"--from brings its own network. Leave out {given}.")

    def given(self, *names: str) -> str:
        """Those of the named options that are set, as the command line spells them."""
        return " and ".join(f"--{name.replace('_', '-')}" for name in names if getattr(self, name))
