"""Augmented squares of the training images: plain crops, and mosaics of small crops around objects."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from partsight.boxes import areas
from partsight.images.flips import Flip
from partsight.models.network import IGNORED
from partsight.runtime.preprocessing import region
from partsight.training.batches.examples import Example
from partsight.training.batches.image_store import ImageStore
from partsight.training.batches.mosaic import Place, pack
from partsight.training.batches.pairs import vary_pair
from partsight.training.batches.photometric import GLARE_SHARE, relight
from partsight.training.batches.reversals import turn_in_place
from partsight.training.batches.working_set import Pool, WorkingSet
from partsight.training.recipe import StepContext

LEAST_VISIBLE = 0.7  # of an object's area; a smaller piece is ignored, being neither object nor background
NEAR_OBJECTS = 0.75
MARGIN, MARGIN_SHARE = 24, 0.25  # around an object in a mosaic: px, and a share of its size on top
FREE_ZOOM = 0.25  # sizes that vary enough for more show a camera that moves, and sees things at a slant
SPARE = 1.5  # times as many objects are drawn as would fill a mosaic, so that gaps find one


class Crop(NamedTuple):
    """A crop that is planned, and yet to be cut."""

    image: int
    focus: np.ndarray | None  # the box in the image that it should hold
    zoom: np.ndarray  # across and down
    flip: Flip

    def snug_size(self, margin: float, most: int) -> tuple[int, int]:
        assert self.focus is not None
        width, height = ((self.focus[2:] - self.focus[:2]) * self.zoom).tolist()
        margin += MARGIN_SHARE * math.sqrt(width * height)
        width, height = min(most, int(width + margin)), min(most, int(height + margin))
        return (height, width) if self.flip.transpose else (width, height)


@dataclass
class CropSampler:
    """Draws a step's augmented squares. By default it only cuts them."""

    frames: ImageStore
    side: int
    mosaics: float = 0  # the share of the squares
    margin: float = MARGIN
    zoom: float = 0  # at most, as a logarithm
    near_objects: float = NEAR_OBJECTS  # the share of plain crops
    flips: Sequence[Flip] = (Flip(),)
    reversals: Mapping[int, Sequence[Flip]] = field(default_factory=dict)
    harsh_light: float | None = None  # a share of the squares; None leaves the light alone
    parts: Collection[int] | None = None  # that a reference holds too; None leaves references alone

    def __post_init__(self) -> None:
        self.working_set = WorkingSet(self.frames)
        # Rare classes come up more often than their share, but not so often that they are memorised.
        weights = np.sqrt([len(objects) for objects in self.frames.objects_by_class])
        self.class_shares = weights / weights.sum()

    def crops(self, count: int, context: StepContext) -> Iterator[Example]:
        rng, pool = context.rng, self.working_set.after(count * self.side**2 * context.step)
        waiting: list[Crop] = []
        layouts = [
            self._mosaic(waiting, pool, rng) if rng.random() < self.mosaics else [self._plain(pool, rng)]
            for _ in range(count)
        ]
        wholes = self.frames.examples(crop.image for layout in layouts for crop, _ in layout)
        for layout in layouts:
            tiles = [self._cut(next(wholes), crop, place, rng) for crop, place in layout]
            yield self._varied(_joined(tiles, [place for _, place in layout], self.side), rng)

    def _plain(self, pool: Pool, rng: np.random.Generator) -> tuple[Crop, Place]:
        (crop,) = self._draw(1, pool, rng, on_objects=rng.random() < self.near_objects)
        # A frame is not shrunk away from the square's edges, which are all that show where a frame ends.
        sample = self.frames.samples[crop.image]
        filling = self.side / max(self.frames.preprocessing.frame_size(sample.width, sample.height))
        return crop._replace(zoom=crop.zoom.clip(min=min(1, filling))), Place(0, 0, self.side, self.side)

    def _mosaic(self, waiting: list[Crop], pool: Pool, rng: np.random.Generator) -> list[tuple[Crop, Place]]:
        """Lay out one mosaic. The crops that find no room stay `waiting`, and go first into the next."""
        wanted = math.ceil(SPARE * (self.side / self._small_tile) ** 2 / 2)
        waiting += self._draw(max(1, wanted - len(waiting)), pool, rng, on_objects=True)
        sizes = [crop.snug_size(self.margin, self.side) for crop in waiting]
        places = list(pack(sizes, self.side, self._small_tile))
        layout = [
            (self._draw(1, pool, rng, on_objects=False)[0] if index is None else waiting[index], place)
            for index, place in places
        ]
        placed = {index for index, _ in places}
        waiting[:] = [crop for index, crop in enumerate(waiting) if index not in placed]
        return layout

    @cached_property
    def _small_tile(self) -> int:
        sizes = np.sqrt(areas(np.concatenate(self.frames.boxes)))
        return int(self.margin + (1 + MARGIN_SHARE) * np.percentile(sizes, 30))

    def _draw(self, count: int, pool: Pool, rng: np.random.Generator, *, on_objects: bool) -> list[Crop]:
        size, stretch = rng.uniform(-1, 1, (2, count, 1))
        zooms = np.exp(self.zoom * size + max(0, self.zoom - FREE_ZOOM) * stretch * (0.4, -0.4))
        labels = self.class_shares.cumsum()[:-1].searchsorted(rng.random(count), side="right")
        crops = []
        for label, zoom, (which, turn) in zip(labels, zooms, rng.random((count, 2)).tolist(), strict=True):
            among = pool.objects_by_class[label] if on_objects else pool.images[:, None]
            image, *row = among[int(which * len(among))].tolist()
            focus = self.frames.boxes[image][row[0]] if row else None
            crops.append(Crop(image, focus, zoom, self.flips[int(turn * len(self.flips))]))
        return crops

    def _cut(self, whole: Example, crop: Crop, place: Place, rng: np.random.Generator) -> Example:
        size = (place.height, place.width) if crop.flip.transpose else (place.width, place.height)
        window = (size / crop.zoom).round().astype(int).clip(min=1)
        corner = _corner(window, np.array(whole.pixels.shape[1::-1]), crop.focus, rng)
        return cut(whole, corner, window, size, self.side).flipped(crop.flip)

    def _varied(self, square: Example, rng: np.random.Generator) -> Example:
        if self.reversals:
            square = turn_in_place(square, self.reversals, rng)
        if self.parts is not None:
            square = vary_pair(square, self.parts, rng)
        if self.harsh_light is None:
            return square
        return square._replace(pixels=relight(square.pixels, rng, self.harsh_light, GLARE_SHARE))


def cut(
    whole: Example, corner: np.ndarray, window: np.ndarray, size: tuple[int, int], longest: float = math.inf
) -> Example:
    """The rectangle of `window` pixels at `corner`, which may overhang the frame, resized to `size`.

    An object that is longer than `longest` is learnt from a crop that shows that much of it.
    """
    pixels = cv2.resize(region(whole.pixels, corner, window), size)
    corners = (whole.boxes.reshape(-1, 2, 2) - corner) * (size / window)
    seen = np.minimum(np.maximum(corners, 0), size)
    shares = (seen[:, 1] - seen[:, 0]) / (corners[:, 1] - corners[:, 0]).clip(1e-9, longest)
    visible = shares[:, 0] * shares[:, 1]
    labels = np.where((visible >= LEAST_VISIBLE) | (whole.labels < 0), whole.labels, IGNORED)
    return Example(pixels, seen[visible > 0].reshape(-1, 4), labels[visible > 0], whole.name)


def _joined(tiles: Sequence[Example], places: Sequence[Place], side: int) -> Example:
    pixels, boxes = np.empty((side, side, tiles[0].pixels.shape[2]), np.uint8), []
    for tile, (left, top, width, height) in zip(tiles, places, strict=True):
        pixels[top : top + height, left : left + width] = tile.pixels
        boxes.append(np.add(tile.boxes, (left, top, left, top)))
    labels, names = np.concatenate([tile.labels for tile in tiles]), sorted({tile.name for tile in tiles})
    return Example(pixels, np.concatenate(boxes), labels, ", ".join(names))


def _corner(
    window: np.ndarray, size: np.ndarray, focus: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """The window's top left: around the focus or anywhere, and in the frame as far as it fits."""
    spare = size - window
    if focus is None:
        # Drawn past the edges and pushed back, so that the margins are seen as often as the middle.
        corner = rng.random(2) * size - window / 2
    else:
        first, last = focus[2:] - window, focus[:2]
        corner = first + rng.uniform(0.1, 0.9, 2) * (last - first)
    return np.minimum(np.maximum(corner.round().astype(int), np.minimum(spare, 0)), np.maximum(spare, 0))
