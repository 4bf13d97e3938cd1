"""The further frame measures of model folders of versions 1 and 2, which have no anomaly model."""

import cv2
import numpy as np

from partsight.runtime import frame_check
from partsight.runtime.card import FrameLimits
from partsight.runtime.frame_check import BLACK, LEVELS, REASONS, WHITE, Reasons, mean_square
from partsight.runtime.session import Graph

THUMBNAIL_SIDE = 128
EVEN_GREY = 116  # of a pixel that is like its surroundings
SCENE_REASONS: Reasons = {
    **REASONS,
    "glare": (None, "Part of it is blinded"),
    "cover": (None, "Part of it is covered"),
    "midtones": (None, "It is blurred, or shows a scene unlike the training images"),
    "scene": (None, None),
}
SCENE_LIMITS = {*SCENE_REASONS, "ground"}


def measure_scene(familiar: FrameLimits, scene: Graph, frame: np.ndarray) -> dict[str, float]:
    """`scene` gives an evened thumbnail's distance from the training images."""
    small = cv2.resize(frame, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    grey, measures = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), frame_check.measure(frame)
    graded = frame_check.histogram(grey)[BLACK + 1 : WHITE]
    ground = float(graded @ LEVELS[BLACK + 1 : WHITE] / max(graded.sum(), 1e-6))
    # Other light clips some of a frame. Where the rest is lit as ever, what is lost is glare or a cover.
    dimmest, brightest = familiar.limits["ground"]
    return measures | {
        "glare": measures["white"] * (ground <= brightest),
        "cover": measures["black"] * (ground >= dimmest),
        "colour": frame_check.colourfulness(small),
        "midtones": _midtones(grey),
        "scene": float(scene(_evened(small))[0]),
    }


def _evened(small: np.ndarray) -> np.ndarray:
    """Each pixel against its surroundings, which exposure, the lamp's colour and soft shadows leave alone."""
    logs = np.log(small + 0.15 * frame_check.mean_colour(small) + 1)
    return (EVEN_GREY + 90 * (logs - cv2.GaussianBlur(logs, (0, 0), 10))).clip(0, 255).astype(np.uint8)


def _midtones(grey: np.ndarray) -> float:
    """How far pixels near an edge lie from the tones on either side: near 0 for a backlit silhouette."""
    window = np.ones((9, 9), np.uint8)
    low, high = cv2.erode(grey, window), cv2.dilate(grey, window)
    between, reach = cv2.min(grey - low, high - grey), high - low
    return float(np.sqrt(mean_square(between) / max(mean_square(reach), 1e-3)))
