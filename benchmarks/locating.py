"""Locating pieces and comparing them with their references, without any model.

    python benchmarks/locating.py REFERENCES FOLDER... [--prefix N] [--alone] [--turn K] [--good DIR]
    python benchmarks/locating.py REFERENCES --poses N

The first counts what becomes of each folder's photographs. The second photographs references again in known
poses and other light, and gives the error at their corners. Times are CPU time on one thread.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from partsight.errors import ImageError
from partsight.geometry.difference import DifferenceLimits, compare, fit_limits
from partsight.geometry.frame_doubt import frame_doubt
from partsight.geometry.homography import corners_of, sample, scaling, shifting, transform, turning
from partsight.geometry.locator import Locator
from partsight.geometry.references import open_references
from partsight.images import find_images, read_rgb


def count(folder, locator, limits, options):
    counts, times = Counter(), []
    for path in find_images(folder):
        rgb = np.ascontiguousarray(np.rot90(read_rgb(path), options.turn))
        prefix = path.name[: options.prefix]
        own = [each for each in locator.references if each.name.startswith(prefix)]
        counts["photographs"] += 1
        try:
            chosen = Locator(own) if options.alone else locator
        except ImageError:
            counts["with a blank reference"] += 1
            continue
        if options.alone and (fit := chosen.best(rgb)):  # a station prepares its one reference only once
            compare(rgb, fit), frame_doubt(rgb, fit)
        start = time.process_time()
        fits = chosen.locate(rgb)
        located = time.process_time()
        counts["no match"] += not fits
        if fits:
            counts["over the limit"] += bool(compare(rgb, fits[0]).heat(limits).max() > 1)
            counts["doubted"] += frame_doubt(rgb, fits[0]) is not None
            times.append([located - start, time.process_time() - located])
            counts["several fits"] += len(fits) > 1
            counts["another reference"] += fits[0].reference not in own
    locating, comparing = np.median(times or [[0, 0]], axis=0) * 1000
    print(f"{folder}: {dict(+counts)}; median {locating:.1f} ms to locate, {comparing:.1f} ms to compare")


def known_poses(references, number):
    rng, errors = np.random.default_rng(0), []
    for reference in rng.choice([each for each in references if np.ptp(each.thumbnail) > 1], number):
        size, side = np.array(reference.size), round(1.3 * max(reference.size))
        tilt = np.vstack([np.eye(3)[:2], [*rng.uniform(-0.05, 0.05, 2) / size, 1]])
        placing = shifting(*side * rng.uniform(0.47, 0.53, 2)) @ turning(rng.uniform(0, 360))
        truth = placing @ scaling(*[rng.uniform(0.9, 1.1)] * 2) @ tilt @ shifting(*-size / 2)
        photo = sample(
            reference.rgb, np.linalg.inv(truth), (side, side), np.full((side, side, 3), 130, np.uint8)
        )
        light = cv2.resize(
            (rng.uniform(0.6, 1.1, (2, 2, 1)) * rng.uniform(0.85, 1, 3)).astype("f4"), (side, side)
        )
        photo = cv2.GaussianBlur(photo, (0, 0), 0.8) * light + 2 * rng.standard_normal(
            photo.shape, np.float32
        )
        fits = Locator([reference]).locate(photo.clip(0, 255).astype(np.uint8))
        misses = (
            np.linalg.norm(fit.outline - transform(truth, corners_of(reference.size)), axis=1) for fit in fits
        )
        errors.append(min((each.max() for each in misses), default=np.inf))
    print(
        f"Found {np.isfinite(errors).sum()} of {number}, {np.less(errors, 1).sum()} within a pixel. "
        f"Median error at the worst corner: {np.median(errors):.2f} px"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("references", type=Path)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument(
        "--prefix", type=int, default=0, help="letters that a name shares with its reference's"
    )
    parser.add_argument("--alone", action="store_true", help="give each photograph only its own reference")
    parser.add_argument("--turn", type=int, default=0, help="quarter turns of each photograph")
    parser.add_argument("--good", type=Path, help="pieces to fit the limits on")
    parser.add_argument("--poses", type=int)
    options = parser.parse_args()
    cv2.setNumThreads(1)

    start = time.process_time()
    locator = Locator(open_references(options.references))
    print(f"Opened {len(locator.references)} references in {time.process_time() - start:.2f} s")
    limits = DifferenceLimits()
    if options.good:
        pieces = ((rgb, locator.best(rgb)) for rgb in map(read_rgb, find_images(options.good)))
        print(limits := fit_limits((rgb, fit) for rgb, fit in pieces if fit))
    for folder in options.folders:
        count(folder, locator, limits, options)
    if options.poses:
        known_poses(locator.references, options.poses)
