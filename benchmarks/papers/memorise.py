"""Show that each of the papers' models can learn: train on 8 photographs and score the export on them.

    python -m benchmarks.papers.memorise DATA [--runs ssd300 alternating] [--jobs J]

DATA holds voc100/voc and voc100/images. The photographs are the first eight by name.
"""

import shutil
from pathlib import Path

from benchmarks.common.markdown import header, row
from benchmarks.common.processes import partsight, scores, side_by_side
from benchmarks.common.script import parser_for, workplace

RUNS = {
    "ssd300": "--model ssd300 --batch 2 --steps 400",
    "fpef-ssd300": "--model fpef-ssd300 --batch 2 --steps 400",
    "faster-rcnn": "--model faster-rcnn --size 300 --anchor-scales auto --batch 1 --steps 700",
    "ace-faster-rcnn": "--model ace-faster-rcnn --size 300 --steps 700",
    "alternating": "--model ace-faster-rcnn --size 300 --backbone resnet18 --alternating --steps 1200",
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, to keep a GPU busy")
    options = parser.parse_args()

    header("Options", "VOC07 mAP", "Minutes", "Peak GB")
    with workplace(options.keep) as folder:
        eight = folder / "eight"
        eight.mkdir(exist_ok=True)
        for labels in sorted((options.data / "voc100" / "voc").glob("*.xml"))[:8]:
            for file in (labels, options.data / "voc100" / "images" / f"{labels.stem}.jpg"):
                shutil.copyfile(file, eight / file.name)

        def memorise(name: str) -> tuple[object, ...]:
            cost = partsight(
                "train", eight, "--val", eight, "--no-augment", "--out", folder / name, *RUNS[name].split()
            )
            return (
                f"`{RUNS[name]}`",
                scores(folder / name, eight)["voc07_map"],
                cost.seconds / 60,
                cost.peak_gb,
            )

        for cells in side_by_side(memorise, options.runs, options.jobs):
            row(*cells)


if __name__ == "__main__":
    main()
