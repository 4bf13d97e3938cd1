"""Test Li et al.'s FPEF-SSD against SSD300 on PASCAL VOC 2007, at equal steps.

    python -m benchmarks.papers.voc_ssd VOC2007 --steps N --keep DIR [--seeds S] [--backbone vgg16] [--jobs J]

Both are trained on `train` and scored on `val`. The same command goes on where it was broken off.
"""

from pathlib import Path

from benchmarks.common.markdown import header, row
from benchmarks.common.processes import scores, side_by_side
from benchmarks.papers.equal_steps import Run, frames_per_second, mean_and_spread, study_parser
from partsight.images import find_images

VARIANTS = {"ssd": "--model ssd300 --batch 16", "fpef": "--model fpef-ssd300"}
TOTALS = {
    "VOC07 mAP": "voc07_map",
    "AP": "ap",
    "Small AP": "ap_small",
    "Medium AP": "ap_medium",
    "Large AP": "ap_large",
}
TIMED_IMAGES = 100


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("voc", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()

    def figures(run: Run) -> dict[str, float]:
        model = run.train(
            options.voc, options.keep, f"{VARIANTS[run.variant]} --split train --backbone {run.backbone}"
        )
        scored = scores(model, options.voc, "--split", "val")
        by_class = {each["name"]: each["voc07_ap"] for each in scored["classes"]}
        return by_class | {title: scored[name] for title, name in TOTALS.items()}

    runs = [
        Run(name, options.backbone, options.steps, seed) for seed in range(options.seeds) for name in VARIANTS
    ]
    results, count = list(side_by_side(figures, runs, options.jobs)), len(VARIANTS)
    header("", *VARIANTS)
    for name in results[0]:
        row(
            name, *(mean_and_spread([each[name] for each in results[place::count]]) for place in range(count))
        )
    timed = list(find_images(options.voc / "JPEGImages"))[:TIMED_IMAGES]
    row("Frames/s", *frames_per_second([options.keep / run.name for run in runs[:count]], timed))


if __name__ == "__main__":
    main()
