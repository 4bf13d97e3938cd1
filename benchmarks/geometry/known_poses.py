"""The error of locating, on references that are photographed again in known poses and other light.

python -m benchmarks.geometry.known_poses REFERENCES [--poses 30]
"""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.common.script import parser_for
from partsight.geometry.homography import corners_of, sample, scaling, shifting, transform, turning
from partsight.geometry.locator import Locator
from partsight.geometry.references import open_references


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


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("references", type=Path)
    parser.add_argument("--poses", type=int, default=30)
    options = parser.parse_args()
    known_poses(Locator(open_references(options.references)).references, options.poses)


if __name__ == "__main__":
    main()
