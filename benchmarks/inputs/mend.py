"""Make good boards from DeepPCB's test boards, by patching each labelled defect from the template.

    python -m benchmarks.inputs.mend PCB TEMPLATES OUT

A mended board keeps the scan's other differences, so it is a fairer good piece than the template itself.
"""

import json
from pathlib import Path

import cv2

from benchmarks.common.coco_reference import truth_boxes
from benchmarks.common.script import parser_for

DRAWN_ON = "44000020_test.jpg"  # its publishers drew the labels onto it


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("pcb", type=Path, help="with test/images and test-truth.json")
    parser.add_argument("templates", type=Path, help="with NUMBER_temp.jpg for each NUMBER_test.jpg")
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    defects = truth_boxes(json.loads((options.pcb / "test-truth.json").read_bytes()))
    options.out.mkdir(parents=True, exist_ok=True)
    for name in {image for image, _ in defects} - {DRAWN_ON}:
        files = options.pcb / "test" / "images" / name, options.templates / name.replace("_test", "_temp")
        board, template = (cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files)
        for box in (box for (image, _), boxes in defects.items() if image == name for box in boxes):
            left, top, right, bottom = map(round, box)
            board[top:bottom, left:right] = template[top:bottom, left:right]
        cv2.imwrite(str(options.out / name.replace("_test", "_mended")), board)


if __name__ == "__main__":
    main()
