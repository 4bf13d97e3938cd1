"""Teaching that a part which is the wrong way round is not that part.

Leaving flips out does not do it alone: a network that has seen only right diodes knows a reversed one too.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from partsight.boxes import intersections
from partsight.images.flips import ALL_FLIPS, Flip
from partsight.models.network import IGNORED
from partsight.training.batches.examples import Example

TURNED_SHARE = 0.3  # of the objects


def turn_in_place(crop: Example, wrong: Mapping[int, Sequence[Flip]], rng: np.random.Generator) -> Example:
    """Flip some objects where they lie. One that gets a flip that is `wrong` for its class loses its label.

    The others keep theirs, so that the seam around an object tells nothing.
    """
    pixels, kept = crop.pixels.copy(), np.ones(len(crop.labels), bool)
    for row, label in enumerate(crop.labels.tolist()):
        if label not in wrong or rng.random() >= TURNED_SHARE:
            continue
        flip = ALL_FLIPS[rng.integers(1, len(ALL_FLIPS))]
        left, top, right, bottom = window = _window(crop.boxes[row], square=flip.transpose)
        touched = np.count_nonzero(intersections(crop.boxes[crop.labels >= IGNORED], window[None]))
        if touched == 1 and min(left, top) >= 0 and right <= pixels.shape[1] and bottom <= pixels.shape[0]:
            place = np.s_[top:bottom, left:right, :3]  # a reference stays as it is
            pixels[place] = flip.image(crop.pixels[place])
            kept[row] = flip not in wrong[label]
    return Example(pixels, crop.boxes[kept], crop.labels[kept], crop.name)


def _window(box: np.ndarray, *, square: bool) -> np.ndarray:
    """Whole pixels around the box, with a margin that a box cut off by the crop's edge does not have."""
    size = np.ceil(box[2:] - box[:2]) + 2
    size = np.full(2, size.max()) if square else size
    corner = np.round((box[:2] + box[2:] - size) / 2)
    return np.concatenate([corner, corner + size]).astype(int)
