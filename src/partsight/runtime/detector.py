"""A trained model, ready to find objects."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from partsight.boxes import clip, sides
from partsight.detections import Detections
from partsight.errors import ModelError, PartsightError
from partsight.images import ImageSource, read_rgb
from partsight.runtime.card import ModelCard
from partsight.runtime.model_folder import GRAPH, INT8_GRAPH, read_card, read_part
from partsight.runtime.nms import least_candidate, suppress
from partsight.runtime.preprocessing import region
from partsight.runtime.session import Graph, cuda_is_installed, open_graph, open_on_gpu
from partsight.runtime.tiling import LEAST_TILE, Tile, fixed_tiles, free_tiles, margin_for

AP_MIN_SCORE = 0.001  # down to which a model runs when it is scored
LEAST_SCORE = 1e-6  # the last digit that is written
LEAST_SIDE = 0.02  # px; a box with less lies outside the image
TILE_PIXELS, INT8_TILE_PIXELS = 3_200_000, 6_000_000  # for which the network takes about 700 MB


@dataclass(frozen=True)
class Detector:
    card: ModelCard
    graph: Graph
    tile_pixels: int = TILE_PIXELS
    folder: Path | None = None  # that it was opened from

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    @property
    def thresholds(self) -> dict[str, float]:
        """The least score at which each class is reported."""
        return dict(self.card.thresholds)

    def read(self, source: ImageSource) -> np.ndarray:
        """The upright 8-bit RGB picture that `detect` works on."""
        return read_rgb(source, self.card.preprocessing.bit_depth)

    def detect(self, source: ImageSource, *, min_score: float | None = None) -> Detections:
        """Every object in a path, PIL image or RGB array, best first.

        `min_score` takes the place of the model's own threshold for every class.
        """
        require_score(min_score)
        least = self._thresholds if min_score is None else np.full(len(self.classes), min_score)
        found = self._suppress(self._candidates(source, least.min()), least.min())
        return found[found.scores >= least[found.labels]]

    def detect_for_scoring(self, source: ImageSource, min_score: float) -> Detections:
        """Like `detect`, but under the caps with which the model's paper was evaluated, if it has any."""
        caps = self.card.evaluation_caps
        least = max(min_score, caps.min_score)
        found = self._candidates(source, least)
        if caps.per_class:
            found = found[np.argsort(-found.scores, kind="stable")]
            rows = [np.flatnonzero(found.labels == label) for label in range(len(self.classes))]
            found = found[np.concatenate([best[: caps.per_class] for best in rows])]
        return self._suppress(found, least)[: caps.per_image]

    @property
    def _thresholds(self) -> np.ndarray:
        return np.array([self.card.thresholds[name] for name in self.classes])

    def _suppress(self, found: Detections, min_score: float) -> Detections:
        return suppress(found, self.card.suppression, self._thresholds, min_score)

    def _candidates(self, source: ImageSource, min_score: float) -> Detections:
        rgb = self.read(source)
        height, width = rgb.shape[:2]
        frame = self.card.frame(rgb)
        least = least_candidate(self.card.suppression, len(self.classes), min_score)
        parts = [self._in_tile(frame, tile, least) for tile in self._tiles(frame)]
        boxes, scores, labels = map(np.concatenate, zip(*parts, strict=True))
        boxes = clip(boxes / self.card.preprocessing.stretch(width, height), width, height)
        return Detections(boxes, scores, labels, self.classes)[sides(boxes).min(axis=1) >= LEAST_SIDE]

    def _tiles(self, frame: np.ndarray) -> list[Tile]:
        height, width = frame.shape[:2]
        margin = margin_for(self.card.longest_object)
        if window := self.card.preprocessing.window:
            return fixed_tiles(width, height, window, margin)
        return free_tiles(width, height, self.tile_pixels, margin)

    def _in_tile(self, frame: np.ndarray, tile: Tile, min_score: float) -> tuple[np.ndarray, ...]:
        whole = tuple(tile.size) == frame.shape[1::-1]
        boxes, scores = self.graph(frame if whole else region(frame, tile.corner, tile.size))
        if scores.shape[1] != len(self.classes):
            raise ModelError(
                f"model.json names {len(self.classes)} classes, but the graph has {scores.shape[1]}. "
                "Classes can be renamed there, but not added or removed."
            )
        rows, labels = np.nonzero(scores >= max(min_score, LEAST_SCORE))
        boxes = boxes[rows] + np.tile(tile.corner, 2)
        if not np.isfinite(scores).all() or np.isnan(boxes).any():  # or every piece would look flawless
            raise ModelError("The model gave scores or boxes that are not numbers. Train it again.")
        own = tile.owns(boxes)
        return boxes[own], scores[rows, labels][own].astype(float), labels[own]


def require_score(min_score: float | None) -> None:
    if min_score is not None and not 0 <= min_score <= 1:
        raise PartsightError(f"The least score must be from 0 to 1, not {min_score}.")


def load(folder: str | os.PathLike[str], *, threads: int | None = None, tile: int | None = None) -> Detector:
    """Open a model folder. It runs on a GPU if it can, or else on every core unless `threads` says how many.

    With `tile`, one of the papers' models reads images in squares of that many pixels.
    """
    folder = Path(folder)
    card = read_card(folder) if tile is None else _tiled(read_card(folder), tile)
    return replace(start(card, partial(read_part, folder, card), threads), folder=folder.absolute())


def start(card: ModelCard, read: Callable[[str], bytes], threads: int | None = None) -> Detector:
    """The detector on the quickest of its graphs. `read` gives a graph by its file name."""
    if cuda_is_installed() and (graph := open_on_gpu(read(GRAPH))):
        return Detector(card, graph)
    if card.int8:
        return Detector(card, open_graph(read(INT8_GRAPH), threads), INT8_TILE_PIXELS)
    return Detector(card, open_graph(read(GRAPH), threads))


def _tiled(card: ModelCard, tile: int) -> ModelCard:
    before = card.preprocessing
    if not (before.square or before.long_side):
        raise PartsightError(
            f"The {card.model} model cuts large frames into tiles by itself. Leave out --tile."
        )
    if tile < LEAST_TILE:
        raise PartsightError(f"--tile must be at least {LEAST_TILE} pixels, not {tile}.")
    after = before.model_copy(update={"tile": tile})
    size = (card.familiar.widths[1], card.familiar.heights[1]) if card.familiar else (tile, tile)
    growth = max(after.stretch(*size) / before.stretch(*size))
    return card.model_copy(update={"preprocessing": after, "longest_object": growth * card.longest_object})
