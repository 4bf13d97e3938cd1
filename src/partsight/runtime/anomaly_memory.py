"""The graphs that hold a frame against what a model remembers of good ones."""

from collections.abc import Callable

import cv2
import numpy as np

from partsight.errors import ModelError
from partsight.runtime.card import MemorySettings
from partsight.runtime.frame_check import histogram
from partsight.runtime.model_folder import ANOMALY_GRAPH, BACKBONE_GRAPHS
from partsight.runtime.session import open_graph

BRIGHT_SHARE, BRIGHT, MOST_GAIN = 0.02, 240, 5
MOST_LOCAL_SHARE, CALM = 0.4, 0.3


class AnomalyMemory:
    """It reads every frame at one size, so its time and memory do not grow with the photograph."""

    def __init__(
        self, card: MemorySettings, read: Callable[[str], bytes], threads: int | None = None
    ) -> None:
        self.size, self.levelled = card.size, card.levelled
        self.backbones = [open_graph(read(BACKBONE_GRAPHS[name]), threads) for name in card.backbones]
        self.graph = open_graph(read(ANOMALY_GRAPH), threads)

    def features(self, frame: np.ndarray) -> list[np.ndarray]:
        """Each backbone's (rows, columns, channels)."""
        picture = shrink(frame, self.size)
        picture = level(picture) if self.levelled else picture
        return [backbone(picture)[0] for backbone in self.backbones]

    def __call__(self, frame: np.ndarray) -> tuple[np.ndarray, float]:
        """The heat of each cell, and how far the frame is out of distribution. For both, 1 is the limit."""
        heat, distance = self.graph(*self.features(frame))
        if not np.isfinite(heat.sum() + distance):  # or every piece would look flawless
            raise ModelError("The model gave a heat map that is not numbers. Train it again.")
        # In a fixture one defect changes the whole frame's statistics. The rest of the frame is calm then.
        local = 0 < np.mean(heat >= 1) <= MOST_LOCAL_SHARE and np.median(heat) < CALM
        return heat, 0 if local else float(distance)


def level(picture: np.ndarray) -> np.ndarray:
    """With its brightest parts at one level, so that a white part in dim light is not a grey card."""
    shares = histogram(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
    bright = np.searchsorted(shares.cumsum(), 1 - BRIGHT_SHARE)
    return cv2.convertScaleAbs(picture, alpha=min(BRIGHT / max(int(bright), 1), MOST_GAIN))


def shrink(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Averaging by a whole factor is several times quicker than by any other, and skips no pixel either."""
    if frame.shape[1::-1] == size:
        return frame
    factor = max(1, round(max(frame.shape[1] / size[0], frame.shape[0] / size[1])))
    near = cv2.resize(frame, (factor * size[0], factor * size[1]))
    return near if factor == 1 else cv2.resize(near, size, interpolation=cv2.INTER_AREA)
