"""Train for a minute on drawn diodes, and count the pieces of each kind that pass `count = 4`.

    python benchmarks/reversed_parts.py DIODES [--minutes 1] [--only-right]

DIODES has `train/` in YOLO's format, in which reversed diodes have no label, and folders of new pieces
in `test/`. `--only-right` leaves out the training pieces that have a reversed diode.
"""

import argparse
import tempfile
from pathlib import Path

from commands import row

import partsight
from partsight.data.reading import read_dataset
from partsight.data.writing import write_dataset

DIODES = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("diodes", type=Path)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--only-right", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = options.diodes / "train"
        if options.only_right:
            whole, data = read_dataset(data), Path(scratch) / "right"
            write_dataset(
                whole.with_samples(s for s in whole.samples if len(s.labels) == DIODES), data, "yolo"
            )
        length = {"steps": options.steps} if options.steps else {"minutes": options.minutes}
        detector = partsight.train(data, Path(scratch) / "model", **length)
        row("Pieces", "Of", f"With {DIODES} diodes found", "Steps")
        for folder in sorted((options.diodes / "test").iterdir()):
            counts = [len(detector.detect(path)) for path in folder.iterdir()]
            row(folder.name, len(counts), counts.count(DIODES), detector.card.training["steps"])


if __name__ == "__main__":
    main()
