"""Whether a located frame is good enough to judge. A piece is still found in one that hides its defects."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from partsight.geometry.fit import Fit
from partsight.geometry.homography import corners_of, coverage, resizing, sample, shifting, size_of, transform
from partsight.geometry.pyramid import Pyramid, band_of, from_level, level_near
from partsight.geometry.references import Reference

GRID = 48, 48  # points at which exposure and colour are compared
LEAST_BRIGHTNESS = 0.25  # of the reference's
MOST_BURNT_OUT = 0.2  # share of the values, over all channels
PATCHES = 4  # on each side of the reference, in which sharpness is compared
PATCH = 48  # pixels
MOST_BLUR = 2.0  # beyond that of the reference, as the sigma of a Gaussian in those pixels


@dataclass(frozen=True)
class _Standard:
    samples: np.ndarray  # on the grid
    patches: list[np.ndarray]  # from each patch's pixels to the reference's
    corners: np.ndarray  # of the patches in the reference, (N, 4, 2)
    slopes: np.ndarray  # of the patches when they are as blurred as is allowed


def unusable(rgb: np.ndarray, fit: Fit) -> str | None:
    """Why the frame cannot stand comparison with its reference, or None if it can."""
    standard = _standard(fit.reference)
    to_photo = fit.homography @ resizing(GRID, fit.reference.size)
    seen = coverage(fit.photo_size, to_photo, GRID) & fit.reference.zone_mask(GRID) > 0
    ours, theirs = standard.samples[seen], sample(rgb, to_photo, GRID)[seen]
    if theirs.mean() < LEAST_BRIGHTNESS * ours.mean():
        return "the frame is far darker than the reference"
    burnt_out = (theirs > 245) & (ours < 200)
    if burnt_out.mean() > MOST_BURNT_OUT:
        return "the frame is overexposed"
    if np.ptp(theirs, axis=1).mean() < 0.5 and np.ptp(ours, axis=1).mean() > 12:
        return "the frame is grey, but the reference is in colour"

    corners = fit.to_photo(standard.corners)
    shown = ((corners >= 0) & (corners <= fit.photo_size)).all(axis=(1, 2))
    fine, coarse = _slopes(np.array([_patch(rgb, fit.homography @ each) for each in standard.patches]))
    least_fine, least_coarse = standard.slopes
    # The patches vote, since a missing part is no blur. A moving piece blurs in one direction only, and
    # straight tracks say nothing of the direction along them.
    weights = np.sqrt(least_coarse) * shown
    votes, total = (weights * (fine * least_coarse < least_fine * coarse)).sum(axis=1), weights.sum(axis=1)
    if ((votes > 0.75 * total) & (total > 0.4 * total.max())).any():
        return "the frame is blurred against the reference"
    return None


@lru_cache(maxsize=32)
def _standard(reference: Reference) -> _Standard:
    """Each patch lies on the strongest detail of its part of the reference."""
    level = level_near(reference.size, 160)
    energy = cv2.blur(band_of(Pyramid(reference.rgb)[level]) ** 2, (5, 5))
    zone = reference.zone_mask(size_of(energy))
    # A patch spans more of a large reference, where a pixel of blur matters less.
    step = max(1, round(np.sqrt(np.prod(reference.size)) / 1400))
    last = np.subtract(reference.size, step * (PATCH + 4))
    patches = []
    for rows in np.array_split(np.arange(energy.shape[0]), PATCHES):
        for columns in np.array_split(np.arange(energy.shape[1]), PATCHES):
            if not (part := zone[np.ix_(rows, columns)]).any():
                continue
            _, _, _, (x, y) = cv2.minMaxLoc(energy[np.ix_(rows, columns)], part)
            middle = (from_level(level) @ [columns[x], rows[y], 1])[:2]
            corner = np.maximum(np.minimum(middle - step * PATCH / 2, last), 4 * step).round()
            patches.append(shifting(*corner) @ np.diag([step, step, 1]))
    blurred = [cv2.GaussianBlur(_patch(reference.rgb, each), (0, 0), MOST_BLUR) for each in patches]
    samples = sample(reference.rgb, resizing(GRID, reference.size), GRID)
    corners = np.array([transform(each, corners_of((PATCH, PATCH))) for each in patches])
    return _Standard(samples, patches, corners, _slopes(np.array(blurred)))


def _patch(rgb: np.ndarray, to_picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(sample(rgb, to_picture, (PATCH, PATCH)), cv2.COLOR_RGB2GRAY).astype(np.float32)


def _slopes(patches: np.ndarray) -> np.ndarray:
    """Energy of the differences over 2 and 8 pixels, in four directions, for each patch: (2, 4, N)."""
    smooth = cv2.blur(patches.reshape(-1, PATCH), (3, 3)).reshape(
        patches.shape
    )  # or noise would be sharpness

    def moved(x: int, y: int) -> np.ndarray:
        return smooth[:, 6 + y : y - 6, 6 + x : x - 6]

    def energy(x: int, y: int) -> np.ndarray:
        difference = moved(x, y) - moved(-x, -y)
        return np.einsum("nij,nij->n", difference, difference)

    ways = (1, 0), (0, 1), (1, 1), (1, -1)
    return np.array([[energy(reach * x, reach * y) for x, y in ways] for reach in (1, 4)], float)
