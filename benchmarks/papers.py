"""Put the papers' claims to the test on ResNet-18, at equal steps.

    python benchmarks/papers.py DATA ssd|faster-rcnn --steps N --keep DIR [--baseline-only]

First find, with --baseline-only, the steps at which the baseline's validation figure levels off: that
mode leaves the test images alone. The runs take hours. The same command goes on where it was broken off.
"""

import argparse
from pathlib import Path
from statistics import fmean

from commands import model_card, partsight, row, scores

RCNN = "--model faster-rcnn --size 300 --batch 1"
TWO_SEEDS, ONE_SEED = (0, 1), (0,)
# For each study: the set, and each variant's options and seeds. The first variant is the baseline.
STUDIES = {
    "ssd": (
        "pcb",
        {
            "ssd": ("--model ssd300 --batch 16", TWO_SEEDS),
            "fpef": ("--model fpef-ssd300", TWO_SEEDS),
            "fpef-bilinear": ("--model fpef-ssd300 --upsample bilinear", ONE_SEED),
            "fpef-learned": ("--model fpef-ssd300 --upsample learned", ONE_SEED),
        },
    ),
    "faster-rcnn": (
        "fasteners",
        {
            "9-anchors": (RCNN, TWO_SEEDS),
            "12-anchors": (f"{RCNN} --anchor-scales 64,128,256,512", TWO_SEEDS),
            "12-anchors-ace": (f"{RCNN} --anchor-scales 64,128,256,512 --ace", TWO_SEEDS),
            "auto-ace": (f"{RCNN} --anchor-scales auto --ace", TWO_SEEDS),
        },
    ),
}
FIGURES = ("voc07_map", "ap", "ap_small", "fps")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--keep", type=Path, required=True, help="the folder for the models")
    parser.add_argument("--baseline-only", action="store_true")
    options = parser.parse_args()
    name, variants = STUDIES[options.study]

    def trained(variant: str, seed: int) -> Path:
        model = options.keep / f"{variant}-{options.steps}-steps-seed-{seed}"
        if not (model.exists() and model_card(model)["training"]["finished"]):
            flags = (
                f"{variants[variant][0]} --backbone resnet18 --steps {options.steps} --seed {seed} --resume"
            )
            partsight("train", options.data / name / "train", "--out", model, *flags.split())
        return model

    if options.baseline_only:
        row(
            options.steps,
            "validation VOC07 mAP",
            model_card(trained(next(iter(variants)), 0))["validation"]["voc07_map"],
        )
        return
    row("Variant", "VOC07 mAP", "AP", "Small AP", "Frames/s")
    for variant, (_, seeds) in variants.items():
        results = [scores(trained(variant, seed), options.data / name / "test") for seed in seeds]
        row(variant, *(mean_and_range([result[figure] for result in results]) for figure in FIGURES))


def mean_and_range(values: list[float]) -> str:
    return f"{fmean(values):.1f}" + (f" ({min(values):.1f} to {max(values):.1f})" if len(values) > 1 else "")


if __name__ == "__main__":
    main()
