"""Choose how far to resize the images, from the sizes of their labelled objects.

An object's size is the side of the square of its box's area.
"""

import math

import numpy as np

from partsight.boxes import areas, sides
from partsight.data.dataset import Dataset
from partsight.runtime.preprocessing import Preprocessing

LEAST_SMALL_OBJECT = 9.5  # px that the smallest tenth of the objects should keep
LEAST_CLASS_MEDIAN = 12  # px, so that a rare small class is not scaled away for a common large one
LEAST_THICKNESS = 4  # px across a scratch or a wire
LEAST_SHORT_SIDE = 256  # px; shrinking a frame further loses the texture that large defects consist of
# Where the objects call for less than this share of that size, a small frame may shrink to this scale.
OVERSIZED = 0.7
MOST_SCALE = 2.0
MOST_ENLARGED_PIXELS = 8_000_000


class Objects:
    """The sizes of a data set's objects, in pixels of the frames that a preprocessing makes."""

    def __init__(self, dataset: Dataset, preprocessing: Preprocessing) -> None:
        samples = dataset.samples
        in_frames = [s.boxes[~s.crowd] * preprocessing.stretch(s.width, s.height) for s in samples]
        boxes = np.concatenate(in_frames)
        self.sides, self.sizes = sides(boxes), np.sqrt(areas(boxes))
        labels = np.concatenate([sample.labels[~sample.crowd] for sample in samples])
        present, self._class_of = np.unique(labels, return_inverse=True)
        self.class_medians = np.array([np.median(self.sizes[labels == label]) for label in present])
        lengths = self.sides.max(axis=1)
        self.frame_side = int(np.median([max(preprocessing.frame_size(s.width, s.height)) for s in samples]))
        by_class = [lengths[labels == label] for label in present]
        self.longest = max(float(np.percentile(own, 99)) for own in by_class)
        # A crop of this side holds nine objects in ten, and the typical object of even a rare class.
        self.extent = max(np.percentile(lengths, 90), *map(np.median, by_class))

    @property
    def median(self) -> float:
        return float(np.median(self.sizes))

    @property
    def spread(self) -> float:
        """How much size varies within a class: a deviation of its logarithm that stray boxes do not move."""
        low, high = np.percentile(np.log(self.sizes / self.class_medians[self._class_of]), [16, 84])
        return float(high - low) / 2


def choose_scale(dataset: Dataset, share: float = 1) -> Preprocessing:
    """One scale for all images, or one short side where the same scenes come at several resolutions.

    It is `share` of what the objects call for.
    """
    short_side = int(np.median([min(sample.width, sample.height) for sample in dataset.samples]))
    base, levelled = Preprocessing(), Preprocessing(short_side=short_side)
    if Objects(dataset, levelled).spread < 0.9 * Objects(dataset, base).spread:
        base = levelled
    objects = Objects(dataset, base)
    scale = max(
        np.clip(4.6 * np.sqrt(objects.median), 25, 50) / objects.median,  # the median becomes 25 to 50 px
        LEAST_SMALL_OBJECT / np.percentile(objects.sizes, 10),
        LEAST_CLASS_MEDIAN / objects.class_medians.min(),
        LEAST_THICKNESS / np.percentile(objects.sides.min(axis=1), 10),
    )
    least = min(1, LEAST_SHORT_SIDE / short_side)
    scale = max(scale, min(least, OVERSIZED) if scale < OVERSIZED * least else least)
    # Enlarging stops where a frame would take gigabytes. Shrinking to fit is no remedy: it hides objects.
    largest = max(math.prod(base.frame_size(sample.width, sample.height)) for sample in dataset.samples)
    scale = share * min(scale, MOST_SCALE, max(1, math.sqrt(MOST_ENLARGED_PIXELS / largest)))
    if base.short_side:
        return Preprocessing(short_side=max(1, round(scale * short_side)))
    return Preprocessing(scale=float(f"{scale:.2g}"))
