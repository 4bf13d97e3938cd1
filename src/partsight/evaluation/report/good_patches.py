"""The good patch that is most like a find, which shows what the model expected there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partsight.data.dataset import Sample
from partsight.evaluation.report.anomalies import GoodPatch
from partsight.images import read_rgb
from partsight.runtime.preprocessing import region


@dataclass(frozen=True)
class GoodPatches:
    samples: Sequence[Sample]  # N good pieces
    patches: np.ndarray  # (N, H, W, D) features of their cells
    repeats: np.ndarray  # (N, N) which of them show the same piece
    bit_depth: int

    def nearest(self, sample: Sample, patches: np.ndarray, window: np.ndarray) -> GoodPatch | None:
        """For the cell in the middle of a `window` of a photograph that has these (H, W, D) features."""
        allowed = ~self.repeats[self.samples.index(sample)] if sample in self.samples else slice(None)
        if not len(rows := np.arange(len(self.samples))[allowed]):
            return None
        grid = np.array(patches.shape[1::-1])
        middle = (window[:2] + window[2:]) / 2 / (sample.width, sample.height)
        column, row = np.minimum(middle * grid, grid - 1).astype(int)
        apart = np.array([np.square(self.patches[each] - patches[row, column]).sum(axis=2) for each in rows])
        piece, row, column = np.unravel_index(apart.argmin(), apart.shape)
        good = self.samples[rows[piece]]
        size = np.array([good.width, good.height])
        sides = np.maximum(1, (window[2:] - window[:2]) * size // (sample.width, sample.height))
        corner = ((np.array([column, row]) + 0.5) / grid * size - sides / 2).clip(0, size - sides).astype(int)
        return GoodPatch(region(read_rgb(good.path, self.bit_depth), corner, sides), good.name)
