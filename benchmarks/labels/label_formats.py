"""Show that every label format gives the same boxes, and that they are those of a plainly read COCO file.

    python -m benchmarks.labels.label_formats DATA

DATA holds voc100, with its images/ and a folder for each format, and the five benchmark sets,
each with test/ and test-truth.json. The exit status is 1 if any labels differ by more than is allowed.
"""

import json
import math
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.common.coco_reference import truth_boxes
from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for
from partsight.data.reading import read_dataset

FORMATS = ("voc", "yolo", "coco", "labelme", "cvat")
SETS = ("bolts", "screws", "pcb", "bccd", "fasteners")
# Pixels. The exporters of voc100 disagree on whether VOC counts from 0 or 1, and YOLO's values are rounded.
BETWEEN_FORMATS = 1.01
FROM_TRUTH = 0.01

Boxes = dict[tuple[str, str], list[list[float]]]  # for each image and class


def read_by_partsight(source: Path, images: Path | None = None) -> Boxes:
    dataset = read_dataset(source, images=images)
    boxes: Boxes = {}
    for sample in dataset.samples:
        for label, box in zip(sample.labels, sample.boxes.tolist(), strict=True):
            boxes.setdefault((sample.name, dataset.classes[label]), []).append(box)
    return boxes


def read_plainly(coco_file: Path) -> Boxes:
    return truth_boxes(json.loads(coco_file.read_bytes()))


def largest_difference(first: Boxes, second: Boxes) -> float:
    """Between corners, once the boxes are paired; infinite if they cannot be."""
    if {key: len(first[key]) for key in first} != {key: len(second[key]) for key in second}:
        return math.inf
    gaps = (np.abs(np.array(first[key])[:, None] - np.array(second[key])).max(axis=2) for key in first)
    return max(float(each[linear_sum_assignment(each)].max()) for each in gaps)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data

    voc100 = data / "voc100"
    coco = read_plainly(voc100 / "coco/instances_default.json")
    pairs = [(f"voc100/{name}", voc100 / "images", coco, BETWEEN_FORMATS) for name in FORMATS]
    pairs += [
        (f"{name}/test", None, read_plainly(data / name / "test-truth.json"), FROM_TRUTH) for name in SETS
    ]

    header("Labels", "Boxes", "Largest difference, px", "Allowed")
    agree = True
    for source, images, expected, allowed in pairs:
        boxes = read_by_partsight(data / source, images)
        difference = largest_difference(boxes, expected)
        agree &= difference <= allowed
        row(source, sum(map(len, boxes.values())), f"{difference:.4f}", str(allowed))
    sys.exit(not agree)


if __name__ == "__main__":
    main()
