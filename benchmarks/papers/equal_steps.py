"""Training runs of a fixed length, which a study picks up where it was broken off."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from benchmarks.common.processes import model_card, partsight
from benchmarks.common.script import parser_for
from benchmarks.common.stopwatch import milliseconds
from partsight import load
from partsight.images import read_rgb


class Run(NamedTuple):
    variant: str
    backbone: str
    steps: int
    seed: int

    @property
    def name(self) -> str:
        return f"{self.variant}-{self.backbone}-{self.steps}-steps-seed-{self.seed}"

    def train(self, data: Path, keep: Path, options: str) -> Path:
        """The model's folder."""
        model = keep / self.name
        if not (model.exists() and model_card(model)["training"]["finished"]):
            flags = f"{options} --steps {self.steps} --seed {self.seed} --resume"
            partsight("train", data, "--out", model, *flags.split())
        return model


def study_parser(description: str | None) -> argparse.ArgumentParser:
    parser = parser_for(description)
    parser.add_argument("--keep", type=Path, required=True, help="for the models, which are used again")
    parser.add_argument("--backbone", default="resnet18", help="vgg16 is the papers' own, for a GPU")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, which share the cores out")
    return parser


def frames_per_second(models: Sequence[Path], images: Sequence[Path]) -> list[float]:
    """Of `detect` on two threads, with the models taking turns."""
    detectors = [load(model, threads=2) for model in models]
    times: list[list[float]] = [[] for _ in models]
    for rgb in map(read_rgb, images):
        for detector, own in zip(detectors, times, strict=True):
            own.append(milliseconds(detector.detect, rgb))
    return [1000 / median(own) for own in times]


def mean_and_spread(values: Sequence[float]) -> str:
    """The spread is half the range, so that for two seeds it gives both."""
    return f"{fmean(values):.1f}" + (f" ± {(max(values) - min(values)) / 2:.1f}" if len(values) > 1 else "")
