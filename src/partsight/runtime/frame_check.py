"""Whether a frame shows anything to judge by.

A detector finds nothing in a black frame, and nothing is what a good piece shows. So each frame's exposure,
focus and colour are held to limits that training drew around its own images.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from partsight.runtime.card import FrameLimits

COLOUR_SIDE = 48
BLACK, WHITE = 2, 250
SMOOTH = 0.27  # the sharpness of a picture without any fine detail
LEVELS = np.arange(256.0)

ANOTHER_SCENE = "It shows a scene unlike the training images"
# For each measure, what it means to be under its limits, and over them. None stands for another scene.
Reasons = Mapping[str, tuple[str | None, str | None]]
REASONS: Reasons = {
    "brightness": ("It is too dark", "It is too bright"),
    "white": (None, "It is blinded"),
    "contrast": ("It is blank", None),
    "black": (None, "Much of it is black"),
    "sharpness": ("It is out of focus, or blurred by movement", "It is noise"),
    "colour": ("It is grey or raw Bayer, where the training images have colour", None),
}
EXPOSURE = "brightness", "white", "black"


class Flaw(NamedTuple):
    reason: str
    unusable: bool  # or else it is a sound picture of something else
    of_exposure: bool = False


def wrong_size(familiar: FrameLimits, width: int, height: int) -> str | None:
    if familiar.allow_size(width, height):
        return None
    (narrowest, widest), (lowest, highest) = familiar.widths, familiar.heights
    return (
        f"It has the wrong size: {width}x{height}, where the model knows "
        f"{narrowest}x{lowest} to {widest}x{highest}."
    )


def flaws_of(
    familiar: FrameLimits, measures: Mapping[str, float], reasons: Reasons = REASONS
) -> dict[str, Flaw]:
    """By the name of each measure that is outside its limits. The first is the one to tell."""
    flaws = {}
    for name, (under, over) in reasons.items():
        value, (least, most) = measures[name], familiar.limits[name]
        if not least <= value <= most:
            what, side, limit = (under, "least", least) if value < least else (over, "most", most)
            figures = f"its measure of {name} is {value:.3g}, and the {side} allowed is {limit:.3g}"
            flaws[name] = Flaw(f"{what or ANOTHER_SCENE}: {figures}.", what is not None, name in EXPOSURE)
    return flaws


def measure(frame: np.ndarray) -> dict[str, float]:
    """Of a frame that has the model's scale, but not its light correction."""
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    shares, coarse = histogram(grey), _edge_strengths(cv2.pyrDown(cv2.pyrDown(grey)))
    fine = _edge_strengths(cv2.GaussianBlur(grey, (3, 3), 0))  # or sensor noise would pass for focus
    return {
        "brightness": float(shares @ LEVELS),
        "white": float(shares[WHITE:].sum()),
        "black": float(shares[: BLACK + 1].sum()),
        "contrast": float(coarse.max()),
        # In the worst direction, since a piece that moved is blurred in one. Stripes have a direction
        # without any edge, which says nothing.
        "sharpness": float(
            np.min(fine / np.maximum(coarse, 1e-3), where=coarse >= coarse.max() / 20, initial=99)
        ),
        "colour": colourfulness(cv2.resize(frame, (COLOUR_SIDE, COLOUR_SIDE))),
    }


def colourfulness(small: np.ndarray) -> float:
    """With the lamp's own colour taken out."""
    return float(np.abs(np.diff(small / (mean_colour(small) + 1), axis=2)).mean())


def _edge_strengths(grey: np.ndarray) -> np.ndarray:
    """Across, down and along both diagonals: a mean step in which a few edges outweigh a wide plain."""
    grey = cv2.copyMakeBorder(grey, 1, 0, 1, 0, cv2.BORDER_REPLICATE)
    pairs = [(grey[1:, 1:], grey[1:, :-1]), (grey[1:, 1:], grey[:-1, 1:])]
    pairs += [(grey[1:, 1:], grey[:-1, :-1]), (grey[1:, :-1], grey[:-1, 1:])]
    steps = (cv2.absdiff(*pair) for pair in pairs)
    return np.array([mean_square(cv2.multiply(step, step, dtype=cv2.CV_16U)) for step in steps]) ** 0.25


def mean_square(values: np.ndarray) -> float:
    return cv2.norm(values, cv2.NORM_L2SQR) / values.size


def mean_colour(small: np.ndarray) -> np.ndarray:
    return np.array(cv2.mean(small)[:3], np.float32)


def histogram(grey: np.ndarray) -> np.ndarray:
    return cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel() / grey.size
