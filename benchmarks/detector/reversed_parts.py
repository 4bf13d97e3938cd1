"""Train for a minute on drawn diodes, and count the pieces of each kind that pass `count = 4`.

    python -m benchmarks.detector.reversed_parts [--minutes 1] [--only-right]

Every third training piece has a reversed diode without a label.
`--only-right` leaves out the training pieces that have a reversed diode.
"""

import partsight
from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for, workplace
from benchmarks.inputs.diodes import DIODES, draw_diodes
from partsight.data.reading import read_dataset
from partsight.data.writing import write_dataset


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--only-right", action="store_true")
    options = parser.parse_args()
    with workplace() as scratch:
        draw_diodes(diodes := scratch / "diodes")
        data = diodes / "train"
        if options.only_right:
            whole, data = read_dataset(data), scratch / "right"
            write_dataset(
                whole.with_samples(s for s in whole.samples if len(s.labels) == DIODES), data, "yolo"
            )
        length = {"steps": options.steps} if options.steps else {"minutes": options.minutes}
        detector = partsight.train(data, scratch / "model", **length)
        header("Pieces", "Of", f"With {DIODES} diodes found", "Steps")
        for folder in sorted((diodes / "test").iterdir()):
            counts = [len(detector.detect(path)) for path in folder.iterdir()]
            row(folder.name, len(counts), counts.count(DIODES), detector.card.training["steps"])


if __name__ == "__main__":
    main()
