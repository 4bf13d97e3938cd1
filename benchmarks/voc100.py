"""Score one detector's published output on 100 PASCAL VOC photographs, beside the reference figures.

Usage: python benchmarks/voc100.py DATA

DATA/voc100 holds images/, voc/, coco/ and detections.jsonl, made from the files of
github.com/rafaelpadilla/review_object_detection_metrics. The exit status is 1 if a figure differs.
"""

import argparse
import sys
from pathlib import Path

from partsight.evaluation.evaluating import evaluate

# For each format of the labels, the figures to the digits they are known to.
REFERENCE = {
    "voc": {"voc07_map": "60.11", "voc_map": "60.76"},
    "coco": {"ap": "34.7", "ap50": "61.0", "ap_small": "7.5"},
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds voc100")
    folder = parser.parse_args().data / "voc100"

    differs = False
    print(f"{'labels':8}{'figure':12}{'ours':>8}{'reference':>11}")
    for labels, figures in REFERENCE.items():
        result = evaluate(folder / "detections.jsonl", folder / labels, images=folder / "images")
        for name, reference in figures.items():
            ours = f"{getattr(result, name):.{len(reference.partition('.')[2])}f}"
            differs |= ours != reference
            print(f"{labels:8}{name:12}{ours:>8}{reference:>11}")
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
