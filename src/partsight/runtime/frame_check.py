"""Whether a frame is like those that a model was trained on.

A detector finds nothing in a black frame, and nothing is what a good piece shows. So each frame is
measured, and held to limits that training drew around its own images.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from partsight.runtime.card import Familiar
from partsight.runtime.session import Graph

THUMBNAIL_SIDE = 128
BLACK, WHITE = 2, 250
EVEN_GREY = 116  # of a pixel that is like its surroundings
SMOOTH = 0.27  # the sharpness of a picture without any fine detail
LEVELS = np.arange(256.0)

ANOTHER_SCENE = "It shows a scene unlike the training images"
# For each measure, what it means to be under its limits, and over them. The first complaint is given.
COMPLAINTS = {
    "brightness": ("It is too dark", "It is too bright"),
    "white": (ANOTHER_SCENE, "It is blinded"),
    "contrast": ("It is blank", ANOTHER_SCENE),
    "black": (ANOTHER_SCENE, "Much of it is black"),
    "glare": (ANOTHER_SCENE, "Part of it is blinded"),
    "cover": (ANOTHER_SCENE, "Part of it is covered"),
    "sharpness": ("It is out of focus, or blurred by movement", "It is noise"),
    "colour": (ANOTHER_SCENE, ANOTHER_SCENE),
    "midtones": (ANOTHER_SCENE, "It is blurred, or shows a scene unlike the training images"),
    "scene": (ANOTHER_SCENE, ANOTHER_SCENE),
}
LIMITS = {*COMPLAINTS, "ground"}


@dataclass(frozen=True)
class FrameCheck:
    familiar: Familiar
    scene: Graph  # from an evened thumbnail to its distance from the nearest training images

    def size_complaint(self, width: int, height: int) -> str | None:
        (narrowest, widest), (lowest, highest) = self.familiar.widths, self.familiar.heights
        if narrowest <= width <= widest and lowest <= height <= highest:
            return None
        return (
            f"It has the wrong size: {width}x{height}, where the model knows "
            f"{narrowest}x{lowest} to {widest}x{highest}."
        )

    def complaint(self, frame: np.ndarray) -> str | None:
        """What is unfamiliar about a frame, which has the model's scale but not its light correction."""
        small = thumbnail(frame)
        measures = measure(frame, small) | {"scene": float(self.scene(evened(small))[0])}
        # Other light clips some of a frame. Where the rest is lit as ever, what is lost is glare or a cover.
        dimmest, brightest = self.familiar.limits["ground"]
        measures["glare"] = measures["white"] * (measures["ground"] <= brightest)
        measures["cover"] = measures["black"] * (measures["ground"] >= dimmest)
        for name, (under, over) in COMPLAINTS.items():
            value, (least, most) = measures[name], self.familiar.limits[name]
            if not least <= value <= most:
                what, side, limit = (under, "least", least) if value < least else (over, "most", most)
                return f"{what}: its measure of {name} is {value:.3g}, and the {side} allowed is {limit:.3g}."
        return None


def thumbnail(frame: np.ndarray) -> np.ndarray:
    return cv2.resize(frame, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)


def evened(small: np.ndarray) -> np.ndarray:
    """Each pixel against its surroundings, which exposure, the lamp's colour and soft shadows leave alone."""
    logs = np.log(small + 0.15 * _mean_colour(small) + 1)
    return (EVEN_GREY + 90 * (logs - cv2.GaussianBlur(logs, (0, 0), 10))).clip(0, 255).astype(np.uint8)


def measure(frame: np.ndarray, small: np.ndarray) -> dict[str, float]:
    """All the measures but the scene's. From `sharpness` on, the strength of the light cancels out."""
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    shares, coarse = _histogram(grey), _edge_strengths(cv2.pyrDown(cv2.pyrDown(grey)))
    fine = _edge_strengths(cv2.GaussianBlur(grey, (3, 3), 0))  # or sensor noise would pass for focus
    graded = shares[BLACK + 1 : WHITE]
    balanced = small / (_mean_colour(small) + 1)
    return {
        "brightness": float(shares @ LEVELS),
        "ground": float(graded @ LEVELS[BLACK + 1 : WHITE] / max(graded.sum(), 1e-6)),
        "white": float(shares[WHITE:].sum()),
        "black": float(shares[: BLACK + 1].sum()),
        "contrast": float(coarse.max()),
        # In the worst direction, since a piece that moved is blurred in one. Stripes have a direction
        # without any edge, which says nothing.
        "sharpness": float(
            np.min(fine / np.maximum(coarse, 1e-3), where=coarse >= coarse.max() / 20, initial=99)
        ),
        "colour": float(np.abs(np.diff(balanced, axis=2)).mean()),
        "midtones": _midtones(grey),
    }


def _edge_strengths(grey: np.ndarray) -> np.ndarray:
    """Across, down and along both diagonals: a mean step in which a few edges outweigh a wide plain."""
    grey = cv2.copyMakeBorder(grey, 1, 0, 1, 0, cv2.BORDER_REPLICATE)
    pairs = [(grey[1:, 1:], grey[1:, :-1]), (grey[1:, 1:], grey[:-1, 1:])]
    pairs += [(grey[1:, 1:], grey[:-1, :-1]), (grey[1:, :-1], grey[:-1, 1:])]
    steps = (cv2.absdiff(*pair) for pair in pairs)
    return np.array([_mean_square(cv2.multiply(step, step, dtype=cv2.CV_16U)) for step in steps]) ** 0.25


def _midtones(grey: np.ndarray) -> float:
    """How far pixels near an edge lie from the tones on either side: near 0 for a backlit silhouette."""
    window = np.ones((9, 9), np.uint8)
    low, high = cv2.erode(grey, window), cv2.dilate(grey, window)
    between, reach = cv2.min(grey - low, high - grey), high - low
    return float(np.sqrt(_mean_square(between) / max(_mean_square(reach), 1e-3)))


def _mean_square(values: np.ndarray) -> float:
    return cv2.norm(values, cv2.NORM_L2SQR) / values.size


def _mean_colour(small: np.ndarray) -> np.ndarray:
    return np.array(cv2.mean(small)[:3], np.float32)


def _histogram(grey: np.ndarray) -> np.ndarray:
    return cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel() / grey.size
