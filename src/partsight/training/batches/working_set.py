"""Which images a step draws its crops from.

Decoding a large photograph for one small crop would take longer than learning from it. So a large set is
let in a little with each step, and each image gives many crops while it is in the cache. The pace goes by
pixels and steps, not by the clock, so that a run repeats.
"""

from typing import NamedTuple

import numpy as np

from partsight.data.dataset import varied_order
from partsight.training.batches.image_store import ImageStore

FIRST_PIXELS = 750_000_000  # a set up to this size is all in from the start
PACE = 12  # pixels that are let in with each pixel of a crop
# Past the first images, which stay, those let in this long ago go out again. The cache holds them all.
RECENT_FRAME_PIXELS = 1_800_000_000


class Pool(NamedTuple):
    images: np.ndarray
    objects_by_class: list[np.ndarray]  # the image and the row of each


class WorkingSet:
    def __init__(self, frames: ImageStore) -> None:
        self.whole = Pool(np.arange(len(frames)), frames.objects_by_class)
        self.order = np.array(varied_order([set(s.labels[~s.crowd].tolist()) for s in frames.samples]))
        ends = frames.pixels[self.order].cumsum()
        # Every class is among the first images, however large they are.
        place = np.argsort(self.order)
        needed = max(place[objects[:, 0]].min() for objects in frames.objects_by_class if len(objects)) + 1
        self.first = max(int(needed), int(np.searchsorted(ends, FIRST_PIXELS, side="right")))
        later = [frames.samples[image] for image in self.order[self.first :]]
        self.pace = PACE * len(later) / max(1, ends[-1] - ends[self.first - 1])  # images for a pixel
        framed = sum(np.prod(frames.preprocessing.frame_size(s.width, s.height), dtype=float) for s in later)
        fitting = int(RECENT_FRAME_PIXELS * len(later) / max(1, frames.pictures * framed))
        self.recent = min(len(later), fitting)
        frames.cache.rolling = self.recent < len(later)

    def after(self, pixels: int) -> Pool:
        """The images that are in once crops of this many pixels have been drawn."""
        admitted, later = int(pixels * self.pace), len(self.order) - self.first
        if min(admitted, self.recent) >= later:
            return self.whole
        inside = np.zeros(len(self.order), bool)
        inside[self.order[: self.first]] = True
        inside[self.order[self.first + np.arange(max(0, admitted - self.recent), admitted) % later]] = True
        objects_by_class = [rows[inside[rows[:, 0]]] for rows in self.whole.objects_by_class]
        return Pool(np.flatnonzero(inside), objects_by_class)
