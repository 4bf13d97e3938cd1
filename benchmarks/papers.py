"""Put the papers' claims to the test, at equal steps.

    python benchmarks/papers.py DATA ssd|faster-rcnn --steps N --keep DIR [--backbone vgg16] [--jobs J]
    python benchmarks/papers.py DATA ssd|faster-rcnn --steps N N N --keep DIR --baseline-only

The second form finds the steps at which the baseline's validation figures level off, and leaves the test
images alone. On a CPU the runs take hours. The same command goes on where it was broken off.
"""

import argparse
import time
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from commands import model_card, partsight, row, scores, side_by_side

from partsight import load
from partsight.images import find_images, read_rgb

RCNN = "--model faster-rcnn --size 300 --batch 1"
# For each study: the set, and each variant's options and number of seeds. The first variant is the baseline.
STUDIES = {
    "ssd": (
        "pcb",
        {
            "ssd": ("--model ssd300 --batch 16", 2),
            "fpef": ("--model fpef-ssd300", 2),
            "fpef-bilinear": ("--model fpef-ssd300 --upsample bilinear", 1),
            "fpef-learned": ("--model fpef-ssd300 --upsample learned", 1),
        },
    ),
    "faster-rcnn": (
        "fasteners",
        {
            "9-anchors": (RCNN, 2),
            "12-anchors": (f"{RCNN} --anchor-scales 64,128,256,512", 2),
            "12-anchors-ace": (f"{RCNN} --anchor-scales 64,128,256,512 --ace", 2),
            "auto-ace": (f"{RCNN} --anchor-scales auto --ace", 2),
        },
    ),
}
FIGURES = ("voc07_map", "ap", "ap_small")
TIMED_IMAGES = 9


class Run(NamedTuple):
    variant: str
    steps: int
    seed: int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--steps", type=int, nargs="+", required=True)
    parser.add_argument("--keep", type=Path, required=True, help="the folder for the models")
    parser.add_argument("--backbone", default="resnet18")
    parser.add_argument("--most-seeds", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, to keep a GPU busy")
    parser.add_argument("--baseline-only", action="store_true")
    options = parser.parse_args()
    name, variants = STUDIES[options.study]
    data = options.data / name

    def folder(run: Run) -> Path:
        return options.keep / f"{run.variant}-{options.backbone}-{run.steps}-steps-seed-{run.seed}"

    def figures(run: Run) -> dict[str, Any]:
        model = folder(run)
        if not (model.exists() and model_card(model)["training"]["finished"]):
            flags = f"--backbone {options.backbone} --steps {run.steps} --seed {run.seed} --resume"
            partsight("train", data / "train", "--out", model, *f"{variants[run.variant][0]} {flags}".split())
        return model_card(model)["validation"] if options.baseline_only else scores(model, data / "test")

    if options.baseline_only:
        runs = [Run(next(iter(variants)), steps, 0) for steps in options.steps]
        row("Steps", "Validation VOC07 mAP", "AP", "Small AP")
        for run, result in zip(runs, side_by_side(figures, runs, options.jobs), strict=True):
            row(run.steps, *(result[figure] for figure in FIGURES))
        return

    (steps,) = options.steps
    seeds = {variant: range(min(count, options.most_seeds)) for variant, (_, count) in variants.items()}
    runs = [Run(variant, steps, seed) for variant in variants for seed in seeds[variant]]
    results = dict(zip(runs, side_by_side(figures, runs, options.jobs), strict=True))
    speeds = frames_per_second([folder(Run(variant, steps, 0)) for variant in variants], data / "test")
    row("Variant", "VOC07 mAP", "AP", "Small AP", "Frames/s")
    for variant, speed in zip(variants, speeds, strict=True):
        own = [results[variant, steps, seed] for seed in seeds[variant]]
        row(variant, *(mean_and_range([each[figure] for each in own]) for figure in FIGURES), f"{speed:.3g}")


def frames_per_second(models: list[Path], images: Path) -> list[float]:
    """On two threads, with the models taking turns."""
    detectors = [load(model, threads=2) for model in models]
    seconds: list[list[float]] = [[] for _ in models]
    for rgb in map(read_rgb, list(find_images(images))[:TIMED_IMAGES]):
        for detector, own in zip(detectors, seconds, strict=True):
            started = time.perf_counter()
            detector.detect(rgb)
            own.append(time.perf_counter() - started)
    return [1 / median(own) for own in seconds]


def mean_and_range(values: list[float]) -> str:
    return f"{fmean(values):.1f}" + (f" ({min(values):.1f} to {max(values):.1f})" if len(values) > 1 else "")


if __name__ == "__main__":
    main()
