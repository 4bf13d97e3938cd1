"""What each level of a network's pyramid sees and finds in one image, on NumPy."""

from dataclasses import dataclass

import numpy as np

from partsight.detections import Detections
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector

# As in Li et al.'s pictures of conv4_3 alone.
LEVEL_IOU = 0.5
LEVEL_MIN_SCORE = 0.1


@dataclass(frozen=True, eq=False)
class LevelArrays:
    name: str
    source: np.ndarray  # (channels, height, width) before fusion
    fused: np.ndarray | None  # after it, where this level is fused
    weights: np.ndarray  # of the convolution that makes the source
    boxes: np.ndarray  # (N, 4) this level's candidates, in pixels of the network's input
    scores: np.ndarray  # (N, classes)


def detect_alone(level: LevelArrays, card: ModelCard, rgb: np.ndarray) -> Detections:
    """What the runtime would report if the network had no other level."""
    suppression = card.suppression.model_copy(update={"iou": LEVEL_IOU})
    card = card.model_copy(update={"suppression": suppression, "references": None})
    return Detector(card, lambda frame: (level.boxes, level.scores)).detect(rgb, min_score=LEVEL_MIN_SCORE)
