"""Varying a crop's reference apart from its piece, as two photographs of one design vary."""

import math
from collections.abc import Collection

import cv2
import numpy as np

from partsight.boxes import intersections
from partsight.geometry.pairing import halves
from partsight.geometry.pyramid import beyond
from partsight.models.network import IGNORED
from partsight.training.batches.examples import Example
from partsight.training.batches.photometric import expose

DISTURBED_SHARE = 0.6  # of the crops; the rest stay as they were located
# The deviation of each point's shift, in px. A sheet stretches, and a scanner's feed slips.
LEAST_SHIFT, MOST_SHIFT = 0.3, 2.5
BEND = 64  # px, over which the shift changes
GAIN, TINT = 0.05, 0.02  # deviations of what relighting the reference leaves over
BLUR_SHARE, MOST_BLUR = 0.3, 0.9  # px
SELF_SHARE = 0.08
REPAIRED_SHARE = 0.12  # of the defects
PLAIN_DIFFERENCE = 20  # grey levels


def vary_pair(crop: Example, parts: Collection[int], rng: np.random.Generator) -> Example:
    """Vary a crop's reference apart from its piece. `parts` are the classes that both hold."""
    piece, reference = halves(crop.pixels)
    if rng.random() < SELF_SHARE:
        # What the reference has too is design. That teaches a designed pad from a spur, on any design.
        gone = _defects(crop, np.ones(len(crop.labels), bool), piece, reference, parts)
        crop, reference = crop._replace(boxes=crop.boxes[~gone], labels=crop.labels[~gone]), piece
        crop = crop._replace(labels=np.minimum(crop.labels, IGNORED))  # which may be parts
    else:
        crop = _repaired(crop, piece, reference, parts, rng)
        if rng.random() >= DISTURBED_SHARE:
            return crop._replace(pixels=cv2.merge([piece, reference]))
    reference = _bent(reference, rng)
    both = [piece, expose(reference, np.exp(rng.normal(0, GAIN) + rng.normal(0, TINT, 3)))]
    if rng.random() < BLUR_SHARE:
        softer = int(rng.integers(2))
        both[softer] = cv2.GaussianBlur(both[softer], (0, 0), rng.uniform(0.3, MOST_BLUR))
    return crop._replace(pixels=cv2.merge(both))


def _bent(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    height, width = picture.shape[:2]
    deviation = np.exp(rng.uniform(np.log(LEAST_SHIFT), np.log(MOST_SHIFT)))
    knots = rng.normal(0, deviation, (2, height // BEND + 1, width // BEND + 1)).astype(np.float32)
    across, down = (cv2.resize(each, (width, height)) for each in knots)
    across += np.arange(width, dtype=np.float32)
    down += np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _repaired(
    crop: Example, piece: np.ndarray, reference: np.ndarray, parts: Collection[int], rng: np.random.Generator
) -> Example:
    """Patch some defects in `piece` from the reference, so that each place is also seen sound."""
    alone = np.count_nonzero(intersections(crop.boxes, crop.boxes), axis=1) == 1
    gone = _defects(crop, alone & (rng.random(len(alone)) < REPAIRED_SHARE), piece, reference, parts)
    for place in map(_inside, crop.boxes[gone]):
        piece[place] = reference[place]
    return crop._replace(boxes=crop.boxes[~gone], labels=crop.labels[~gone])


def _defects(
    crop: Example, among: np.ndarray, piece: np.ndarray, reference: np.ndarray, parts: Collection[int]
) -> np.ndarray:
    """Which of some objects are no parts, and plainly differ from the reference."""
    defects = among & (crop.labels >= 0) & ~np.isin(crop.labels, list(parts))
    for row in np.flatnonzero(defects):
        place = _inside(crop.boxes[row])
        defects[row] = beyond(piece[place], reference[place]).max() >= PLAIN_DIFFERENCE
    return defects


def _inside(box: np.ndarray) -> tuple[slice, slice]:
    left, top, right, bottom = box
    return np.s_[math.floor(top) : math.ceil(bottom), math.floor(left) : math.ceil(right)]
