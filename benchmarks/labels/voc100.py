"""Score one detector's published output on 100 PASCAL VOC photographs, beside the reference figures.

    python -m benchmarks.labels.voc100 DATA

DATA/voc100 holds images/, voc/, coco/ and detections.jsonl, made from the files of
github.com/rafaelpadilla/review_object_detection_metrics. The exit status is 1 if a figure differs.
"""

import sys
from pathlib import Path

from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for
from partsight.evaluation.evaluating import evaluate

# For each format of the labels, the figures to the digits they are known to.
REFERENCE = {
    "voc": {"voc07_map": "60.11", "voc_map": "60.76"},
    "coco": {"ap": "34.7", "ap50": "61.0", "ap_small": "7.5"},
}


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds voc100")
    folder = parser.parse_args().data / "voc100"

    differs = False
    header("Labels", "Figure", "Partsight", "Reference")
    for labels, figures in REFERENCE.items():
        result = evaluate(folder / "detections.jsonl", folder / labels, images=folder / "images")
        for name, reference in figures.items():
            ours = f"{getattr(result, name):.{len(reference.partition('.')[2])}f}"
            differs |= ours != reference
            row(labels, name, ours, reference)
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
