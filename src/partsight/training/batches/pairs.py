"""Varying a crop's reference apart from its piece, as two photographs of one design vary."""

from collections.abc import Collection

import cv2
import numpy as np

from partsight.geometry.pairing import halves
from partsight.geometry.pyramid import beyond
from partsight.models.network import IGNORED
from partsight.training.batches.examples import Example
from partsight.training.batches.photometric import expose

DISTURBED_SHARE = 0.6  # of the crops; the rest stay as they were located
SHIFT, TURN, ZOOM = 0.6, 0.25, 0.004  # deviations, in px, degrees and shares
GAIN, TINT = 0.05, 0.02  # deviations of what relighting the reference leaves over
BLUR_SHARE, MOST_BLUR = 0.3, 0.9  # px
SELF_SHARE = 0.08
PLAIN_DIFFERENCE = 20  # grey levels


def vary_pair(crop: Example, parts: Collection[int], rng: np.random.Generator) -> Example:
    """`parts` are the classes that a reference holds too."""
    piece, reference = halves(crop.pixels)
    if rng.random() < SELF_SHARE:
        crop, reference = _without_defects(crop, beyond(piece, reference), parts), piece
    elif rng.random() >= DISTURBED_SHARE:
        return crop
    middle = piece.shape[1] / 2, piece.shape[0] / 2
    turned = cv2.getRotationMatrix2D(middle, rng.normal(0, TURN), rng.normal(1, ZOOM))
    moving = turned + np.outer(rng.normal(0, SHIFT, 2), [0, 0, 1])
    reference = cv2.warpAffine(reference, moving, piece.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    both = [piece, expose(reference, np.exp(rng.normal(0, GAIN) + rng.normal(0, TINT, 3)))]
    if rng.random() < BLUR_SHARE:
        softer = int(rng.integers(2))
        both[softer] = cv2.GaussianBlur(both[softer], (0, 0), rng.uniform(0.3, MOST_BLUR))
    return crop._replace(pixels=cv2.merge(both))


def _without_defects(crop: Example, difference: np.ndarray, parts: Collection[int]) -> Example:
    """The labels of a piece that is its own reference: what was a defect is now the design.

    That teaches a designed pad from a spur, on any design. An object that may be a part is ignored.
    """
    kept = np.ones(len(crop.labels), bool)
    for row, (left, top, right, bottom) in enumerate(crop.boxes.astype(int)):
        differs = difference[top:bottom, left:right].max(initial=0) >= PLAIN_DIFFERENCE
        kept[row] = crop.labels[row] < 0 or crop.labels[row] in parts or not differs
    return crop._replace(boxes=crop.boxes[kept], labels=np.minimum(crop.labels[kept], IGNORED))
