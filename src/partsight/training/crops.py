"""Batches of small augmented crops, most of them on an object."""

from collections.abc import Sequence

import cv2
import numpy as np

from partsight.boxes import areas, clip
from partsight.models.network import IGNORED
from partsight.training.examples import Batch, Example, collate, region
from partsight.training.frames import Frames
from partsight.training.symmetry import Move

LEAST_VISIBLE = 0.4  # of an object's area; a smaller piece is ignored, being neither object nor background
GAIN = 0.3
GAMMA = 0.2
TINT = 0.04


class CropSampler:
    def __init__(
        self,
        frames: Frames,
        *,
        side: int,
        zoom: float,
        near_objects: float,
        moves: Sequence[Move],
        relight: bool,
    ) -> None:
        self.frames, self.side, self.zoom, self.near_objects = frames, side, zoom, near_objects
        self.moves, self.relight = moves, relight
        # Rare classes come up more often than their share, but not so often that they are memorised.
        weights = np.sqrt([len(objects) for objects in frames.objects_by_class])
        self.class_shares = weights / weights.sum()

    def batch(self, count: int, rng: np.random.Generator) -> Batch:
        images, foci = zip(*(self._pick(rng) for _ in range(count)), strict=True)
        pairs = zip(self.frames.examples(images), foci, strict=True)
        return collate([self._crop(whole, focus, rng) for whole, focus in pairs])

    def _pick(self, rng: np.random.Generator) -> tuple[int, np.ndarray | None]:
        """An image, and the box in it that the crop should hold, if any."""
        if rng.random() >= self.near_objects:
            return int(rng.integers(len(self.frames))), None
        label = rng.choice(len(self.class_shares), p=self.class_shares)
        image, row = rng.choice(self.frames.objects_by_class[label])
        return int(image), self.frames.boxes[image][row]

    def _crop(self, whole: Example, focus: np.ndarray | None, rng: np.random.Generator) -> Example:
        window = round(self.side / rng.uniform(1 - self.zoom, 1 + self.zoom))
        corner = _place(window, np.array(whole.pixels.shape[1::-1]), focus, rng)
        crop = self.moves[int(rng.integers(len(self.moves)))].apply(cut(whole, corner, window, self.side))
        return crop._replace(pixels=_relight(crop.pixels, rng)) if self.relight else crop


def cut(whole: Example, corner: np.ndarray, window: int, side: int) -> Example:
    """The square of `window` pixels at `corner`, which may overhang the frame, resized to `side`."""
    pixels = cv2.resize(region(whole.pixels, corner, (window, window)), (side, side))
    boxes = (whole.boxes - np.tile(corner, 2)) * side / window
    seen = clip(boxes, side, side)
    # An object larger than the crop is learnt from a crop that it fills.
    visible = areas(seen) / areas(clip(boxes - np.tile(boxes[:, :2], 2), side, side))
    labels = np.where(visible >= LEAST_VISIBLE, whole.labels, IGNORED)
    return Example(pixels, seen[visible > 0], labels[visible > 0], whole.name)


def _place(window: int, size: np.ndarray, focus: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """The window's top left corner: around the focus or anywhere, and in the frame as far as it fits."""
    spare = size - window
    if focus is None:
        # Drawn past the edges and pushed back, so that the margins are seen as often as the middle.
        corner = rng.uniform(0, size) - window / 2
    else:
        first, last = focus[2:] - window, focus[:2]
        corner = first + rng.random(2) * (last - first)
    return corner.round().astype(int).clip(np.minimum(spare, 0), np.maximum(spare, 0))


def _relight(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gains = rng.uniform(1 - GAIN, 1 + GAIN) * rng.uniform(1 - TINT, 1 + TINT, 3)
    curve = np.linspace(0, 1, 256) ** np.exp(rng.uniform(-GAMMA, GAMMA))
    table = (255 * curve[:, None, None] * gains).round().clip(0, 255).astype(np.uint8)
    return cv2.LUT(pixels, table)
