"""Batches of small augmented crops, most of them on an object."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

import cv2
import numpy as np

from partsight.boxes import areas, clip
from partsight.images.flips import Flip
from partsight.models.network import IGNORED
from partsight.runtime.preprocessing import region
from partsight.training.batches.examples import Example
from partsight.training.batches.image_store import ImageStore
from partsight.training.batches.pairs import vary_pair
from partsight.training.batches.photometric import relight
from partsight.training.batches.reversals import turn_in_place
from partsight.training.batches.working_set import Pool, WorkingSet
from partsight.training.recipe import StepContext

LEAST_VISIBLE = 0.7  # of an object's area; a smaller piece is ignored, being neither object nor background
NEAR_OBJECTS = 0.75
# Every cell of a small crop sees its edge. A network that knows nothing else fails in the middle of a frame.
WIDE_SIDE, WIDE_EVERY = 256, 3


class CropSampler:
    """By default it only cuts squares. `harsh_light` is a share of them, and None leaves the light alone.

    With `parts`, the classes that a reference holds too, each crop's reference is varied apart from it.
    """

    def __init__(
        self,
        frames: ImageStore,
        *,
        side: int,
        wide_side: int = 0,
        zoom: float = 0,
        near_objects: float = NEAR_OBJECTS,
        flips: Sequence[Flip] = (Flip(),),
        reversals: Mapping[int, Sequence[Flip]] | None = None,
        harsh_light: float | None = None,
        parts: Collection[int] | None = None,
    ) -> None:
        self.frames, self.side, self.zoom, self.near_objects = frames, side, zoom, near_objects
        self.wide_side, self.flips, self.reversals, self.harsh_light = (
            wide_side,
            flips,
            reversals,
            harsh_light,
        )
        self.parts, self.working_set = parts, WorkingSet(frames)
        # Rare classes come up more often than their share, but not so often that they are memorised.
        weights = np.sqrt([len(objects) for objects in frames.objects_by_class])
        self.class_shares = weights / weights.sum()

    def crops(self, count: int, context: StepContext) -> Iterator[Example]:
        """`count` crops or, on some steps, about as many pixels in wider ones."""
        pool, side = self.working_set.after(count * context.step), self.side
        if self.wide_side > side and context.step % WIDE_EVERY == WIDE_EVERY - 1:
            count, side = math.ceil(count * (side / self.wide_side) ** 2), self.wide_side
        images, foci = zip(*(self._pick(pool, context.rng) for _ in range(count)), strict=True)
        for whole, focus in zip(self.frames.examples(images), foci, strict=True):
            yield self._crop(whole, focus, side, context.rng)

    def _pick(self, pool: Pool, rng: np.random.Generator) -> tuple[int, np.ndarray | None]:
        """An image, and the box in it that the crop should hold, if any."""
        if rng.random() >= self.near_objects:
            return int(rng.choice(pool.images)), None
        label = rng.choice(len(self.class_shares), p=self.class_shares)
        image, row = rng.choice(pool.objects_by_class[label])
        return int(image), self.frames.boxes[image][row]

    def _crop(self, whole: Example, focus: np.ndarray | None, side: int, rng: np.random.Generator) -> Example:
        window = round(side / rng.uniform(1 - self.zoom, 1 + self.zoom))
        corner = _place(window, np.array(whole.pixels.shape[1::-1]), focus, rng)
        crop = cut(whole, corner, window, side).flipped(self.flips[int(rng.integers(len(self.flips)))])
        if self.reversals:
            crop = turn_in_place(crop, self.reversals, rng)
        if self.parts is not None:
            crop = vary_pair(crop, self.parts, rng)
        if self.harsh_light is None:
            return crop
        return crop._replace(pixels=relight(crop.pixels, rng, self.harsh_light))


def cut(whole: Example, corner: np.ndarray, window: int, side: int) -> Example:
    """The square of `window` pixels at `corner`, which may overhang the frame, resized to `side`."""
    pixels = cv2.resize(region(whole.pixels, corner, (window, window)), (side, side))
    boxes = (whole.boxes - np.tile(corner, 2)) * side / window
    seen = clip(boxes, side, side)
    # An object larger than the crop is learnt from a crop that it fills.
    visible = areas(seen) / areas(clip(boxes - np.tile(boxes[:, :2], 2), side, side)).clip(min=1e-9)
    labels = np.where((visible >= LEAST_VISIBLE) | (whole.labels < 0), whole.labels, IGNORED)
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
