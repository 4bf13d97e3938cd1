"""Locate photographs and compare them with their references, under the default limits and without a model.

    python -m benchmarks.geometry.real_photographs REFERENCES FOLDER... [--prefix N] [--alone] [--turn K]

Times are CPU time on one thread.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common.script import parser_for
from partsight.errors import ImageError
from partsight.geometry.difference import compare
from partsight.geometry.locator import Locator
from partsight.geometry.references import open_references
from partsight.images import find_images, read_rgb


def count(folder: Path, locator: Locator, options: argparse.Namespace) -> None:
    counts, times = Counter(), []
    for path in find_images(folder):
        rgb = np.ascontiguousarray(np.rot90(read_rgb(path), options.turn))
        own = [each for each in locator.references if each.name.startswith(path.name[: options.prefix])]
        counts["photographs"] += 1
        try:
            chosen = Locator(own) if options.alone else locator
        except ImageError:
            counts["with a blank reference"] += 1
            continue
        if options.alone and (fits := chosen.locate(rgb)):  # a station prepares its one reference only once
            compare(rgb, fits[0])
        start = time.process_time()
        fits = chosen.locate(rgb)
        located = time.process_time()
        counts["no match"] += not fits
        if fits:
            counts["over the limit"] += bool(compare(rgb, fits[0]).heat().max() > 1)
            times.append([located - start, time.process_time() - located])
            counts["several fits"] += len(fits) > 1
            counts["another reference"] += fits[0].reference not in own
    locating, comparing = np.median(times or [[0, 0]], axis=0) * 1000
    print(f"{folder}: {dict(+counts)}; median {locating:.1f} ms to locate, {comparing:.1f} ms to compare")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("references", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--prefix", type=int, default=0, help="letters that a name shares with its reference")
    parser.add_argument("--alone", action="store_true", help="give each photograph only its own reference")
    parser.add_argument("--turn", type=int, default=0, help="quarter turns of each photograph")
    options = parser.parse_args()
    cv2.setNumThreads(1)

    start = time.process_time()
    locator = Locator(open_references(options.references))
    print(f"Opened {len(locator.references)} references in {time.process_time() - start:.2f} s")
    for folder in options.folders:
        count(folder, locator, options)


if __name__ == "__main__":
    main()
