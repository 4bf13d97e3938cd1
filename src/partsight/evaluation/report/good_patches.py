"""The good patch that is most like a find, which shows what the model expected there."""

import math
from collections.abc import Sequence

import numpy as np

from partsight.data.dataset import Sample
from partsight.data.side_by_side import side_by_side
from partsight.geometry.homography import transform
from partsight.runtime.anomaly_memory import Look
from partsight.runtime.detector import Detector
from partsight.runtime.preprocessing import region
from partsight.runtime.tools import MEMORY
from partsight.runtime.tools.memory import MemoryTool
from partsight.runtime.tools.view import View

MOST_PIECES = 12  # that are searched


class GoodPatches:
    """A model holds no pictures, so the patches come from these good pieces. Located pieces have none."""

    def __init__(self, good: Sequence[Sample], model: Detector) -> None:
        self.model, tool = model, model.toolbox.tools.get(MEMORY)
        self.memory = tool.memory if isinstance(tool, MemoryTool) and not model.locator else None
        some = good[:: math.ceil(len(good) / MOST_PIECES)] if good and self.memory else []
        seen = zip(
            some, side_by_side(lambda sample: self._features(model.read(sample.path)), some), strict=True
        )
        self.known = {sample: each for sample, each in seen if each}

    def look(self, rgb: np.ndarray) -> Look | None:
        return self.memory.viewer(View(rgb, self.model.card).for_memory) if self.memory else None

    def nearest(self, sample: Sample, rgb: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, str] | None:
        """The patch and its photograph's name, for the cell in the middle of a `window` of another."""
        others = [each for each in self.known if each.path != sample.path]
        if not (others and (seen := self._features(rgb))):
            return None
        look, patches = seen
        grid = np.array(patches.shape[1::-1])
        middle = (window[:2] + window[2:]) / 2 / (sample.width, sample.height)
        column, row = (transform(np.linalg.inv(look.to_frame), middle) * grid).clip(0, grid - 1).astype(int)
        apart = np.array(
            [np.square(self.known[each][1] - patches[row, column]).sum(axis=2) for each in others]
        )
        piece, row, column = np.unravel_index(apart.argmin(), apart.shape)
        good = others[piece]
        size = np.array([good.width, good.height])
        sides = np.maximum(1, (window[2:] - window[:2]) * size // (sample.width, sample.height))
        middle = transform(self.known[good][0].to_frame, (np.array([column, row]) + 0.5) / grid) * size
        corner = (middle - sides / 2).clip(0, size - sides).astype(int)
        return region(self.model.read(good.path), corner, sides), good.name

    def _features(self, rgb: np.ndarray) -> tuple[Look, np.ndarray] | None:
        look = self.look(rgb)
        return (look, self.memory.backbones[-1](look.picture)[0]) if look and self.memory else None
