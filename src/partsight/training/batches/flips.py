"""Which flips and quarter turns keep every label true.

A turned nut is a nut, but a turned "arrow-left" is an "arrow-up". The labels tell the cases apart: a
flip is unsafe if it makes the objects of one class look like another class.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from partsight.images.flips import ALL_FLIPS, Flip
from partsight.training.batches.image_store import ImageStore

PATCH = 16
EXAMPLES_PER_CLASS = 24
LEAST_EXAMPLES = 4
MOST_PIXELS = 300_000_000  # decoded for this, unless the classes' least examples take more
SLACK = 0.08  # in correlation, for boxes drawn a pixel or two off


MIRRORING = (Flip(), Flip(horizontal=True))


def safe_flips(frames: ImageStore, flips: tuple[Flip, ...] = ALL_FLIPS) -> tuple[Flip, ...]:
    patches, labels, images = _examples(frames)
    if len(set(labels)) < 2:
        return flips
    known = _describe(patches)

    def nearest(flip: Flip) -> tuple[np.ndarray, np.ndarray]:
        """The class of the example from another image that each flipped patch is most like, and how far."""
        distances = 1 - _describe([flip.image(patch) for patch in patches]) @ known.T
        distances[images[:, None] == images] = 2
        return labels[distances.argmin(axis=1)], distances.min(axis=1)

    usual_class, usual_distance = nearest(Flip())

    def confuses(flip: Flip) -> bool:
        flipped_class, flipped_distance = nearest(flip)
        for label in np.unique(labels):
            own = labels == label
            if own.sum() >= LEAST_EXAMPLES and np.mean(usual_class[own] == label) >= 0.75:
                # Merely unlike its own class is no harm: it must fit the other as well as it fitted its own.
                close = flipped_distance[own] <= 2 * np.median(usual_distance[own]) + SLACK
                if np.mean(close & (flipped_class[own] != label)) >= 0.5:
                    return True
        return False

    return tuple(flip for flip in flips if not confuses(flip))


def _examples(frames: ImageStore) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Small square pictures of some objects of each class, with their classes and images."""
    rng = np.random.default_rng(0)
    affordable = MOST_PIXELS // (frames.pixels.mean() * len(frames.objects_by_class))
    count = int(np.clip(affordable, LEAST_EXAMPLES, EXAMPLES_PER_CLASS))
    picked = [rng.permutation(objects)[:count] for objects in frames.objects_by_class]
    rows = np.concatenate(picked)
    patches = []
    for row, whole in zip(rows[:, 1], frames.examples(rows[:, 0]), strict=True):
        box = whole.boxes[row]
        side = max(2, round((box[2:] - box[:2]).max()))
        square = cv2.getRectSubPix(whole.pixels, (side, side), tuple((box[:2] + box[2:]) / 2 - 0.5))
        patches.append(cv2.resize(square, (PATCH, PATCH), interpolation=cv2.INTER_AREA))
    return patches, np.repeat(np.arange(len(picked)), [len(objects) for objects in picked]), rows[:, 0]


def _describe(patches: Sequence[np.ndarray]) -> np.ndarray:
    """Unit vectors whose products are correlations, so that brightness and contrast do not count."""
    vectors = np.array(patches, np.float32).reshape(len(patches), -1)
    vectors -= vectors.mean(axis=1, keepdims=True)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
