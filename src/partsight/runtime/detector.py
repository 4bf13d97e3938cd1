"""A trained model, ready to find objects."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np

from partsight.boxes import clip, sides
from partsight.detections import Detections
from partsight.errors import ImageError, ModelError, PartsightError
from partsight.geometry.fit import Fit
from partsight.geometry.locator import Locator
from partsight.geometry.references import ReferenceSource, open_references
from partsight.images import ImageSource, read_rgb
from partsight.runtime.anomaly_map import ANOMALY, AnomalyMap
from partsight.runtime.card import ModelCard
from partsight.runtime.false_alarms import FalseAlarms
from partsight.runtime.model_folder import (
    ANOMALY_GRAPH,
    FALSE_ALARMS,
    GRAPH,
    INT8_GRAPH,
    REFERENCES,
    read_hashed_card,
    read_part,
)
from partsight.runtime.nms import least_candidate, suppress
from partsight.runtime.preprocessing import region
from partsight.runtime.references import NO_MATCH, unpacked
from partsight.runtime.session import Graph, cuda_is_installed, open_graph, open_on_gpu
from partsight.runtime.tiling import LEAST_TILE, Tile, fixed_tiles, free_tiles, margin_for
from partsight.runtime.tools import Toolbox

AP_MIN_SCORE = 0.001  # down to which a model runs when it is scored
LEAST_SCORE = 1e-6  # the last digit that is written
LEAST_SIDE = 0.02  # px; a box with less lies outside the image
TILE_PIXELS, INT8_TILE_PIXELS = 3_200_000, 6_000_000  # for which the network takes about 700 MB


Device = Literal["cpu", "cuda"]


@dataclass(frozen=True)
class Detector:
    card: ModelCard
    graph: Graph | None  # None for a model of good pieces, which has no network
    tile_pixels: int = TILE_PIXELS
    folder: Path | None = None  # that it was opened from
    sha256: str = ""  # of the model.json that `card` was parsed from
    engine: str = ""  # which graph runs, and on what
    threads: int | None = None
    read_part: Callable[[str], bytes] = field(default=dict[str, bytes]().__getitem__, repr=False)
    false_alarms: FalseAlarms | None = None
    locator: Locator | None = None  # of the model's references, or of those given in their place

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    @property
    def thresholds(self) -> dict[str, float]:
        """The least score at which each class is reported."""
        return dict(self.card.thresholds)

    @cached_property
    def toolbox(self) -> Toolbox:
        """Opened on first use, since a network's boxes need none of it."""
        return Toolbox(self)

    def read(self, source: ImageSource) -> np.ndarray:
        """The upright 8-bit RGB picture that `detect` works on."""
        return read_rgb(source, self.card.preprocessing.bit_depth)

    def locate(self, rgb: np.ndarray) -> Fit | None:
        """None without references. A piece that matches none is an error, and not an empty result."""
        fit = self.locator.best(rgb) if self.locator else None
        if self.locator and not fit:
            raise ImageError(NO_MATCH)
        return fit

    def detect(self, source: ImageSource, *, min_score: float | None = None) -> Detections:
        """Every object in a path, PIL image or RGB array, best first.

        `min_score` takes the place of the model's own threshold for every class.
        """
        return self.find(self.read(source), min_score)[0]

    def find(self, rgb: np.ndarray, min_score: float | None = None) -> tuple[Detections, AnomalyMap | None]:
        """The objects and, from a model without a network, the map that they come from."""
        require_score(min_score)
        if self.graph:
            found = self.objects(rgb, self.card.preprocessing.apply(rgb), self.locate(rgb), min_score)
            return found.against(self.thresholds), None
        anomalies = self.anomaly_map(rgb)
        found = anomalies.detections(self.thresholds[ANOMALY] if min_score is None else min_score)
        return found.against(self.thresholds), anomalies

    def anomaly_map(self, source: ImageSource) -> AnomalyMap:
        """How unlike the good pieces and the reference each part of a picture is."""
        rgb = self.read(source)
        return self.toolbox.anomaly_map(rgb, self.locate(rgb))

    def objects(
        self, rgb: np.ndarray, resized: np.ndarray, fit: Fit | None, min_score: float | None = None
    ) -> Detections:
        """The network's boxes. `resized` is the photograph after the card's preprocessing."""
        least = self._thresholds if min_score is None else np.full(len(self.classes), min_score)
        found = self._suppress(self._candidates(rgb, resized, fit, least.min()), rgb, least.min())
        return found[found.scores >= least[found.labels]]

    def detect_for_scoring(self, source: ImageSource, min_score: float, fit: Fit | None = None) -> Detections:
        """Like `detect`, but under the caps with which the model's paper was evaluated, if it has any."""
        if not self.graph:
            return self.detect(source, min_score=min_score)
        caps = self.card.evaluation_caps
        least = max(min_score, caps.min_score)
        rgb = self.read(source)
        found = self._candidates(rgb, self.card.preprocessing.apply(rgb), fit or self.locate(rgb), least)
        if caps.per_class:
            found = found[np.argsort(-found.scores, kind="stable")]
            rows = [np.flatnonzero(found.labels == label) for label in range(len(self.classes))]
            found = found[np.concatenate([best[: caps.per_class] for best in rows])]
        return self._suppress(found, rgb, least)[: caps.per_image]

    @property
    def _thresholds(self) -> np.ndarray:
        return np.array([self.card.thresholds[name] for name in self.classes])

    def _suppress(self, found: Detections, rgb: np.ndarray, min_score: float) -> Detections:
        found = suppress(found, self.card.suppression, self._thresholds, min_score)
        return self.false_alarms.removed_from(found, rgb) if self.false_alarms else found

    def _candidates(
        self, rgb: np.ndarray, resized: np.ndarray, fit: Fit | None, min_score: float
    ) -> Detections:
        height, width = rgb.shape[:2]
        frame = self.card.completed(resized, fit)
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
        assert self.graph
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


def load(
    folder: str | os.PathLike[str],
    *,
    threads: int | None = None,
    tile: int | None = None,
    device: Device | None = None,
    reference: ReferenceSource | None = None,
) -> Detector:
    """Open a model folder. It runs on every core unless `threads` says how many.

    It runs the graph that its thresholds were chosen with: an INT8 one on the CPU, and a float one on a GPU
    if there is one. `device="cuda"` insists on the GPU, and so on the float graph.
    With `tile`, one of the papers' models reads images in squares of that many pixels.
    `reference` is a photograph of a good piece, or a folder of them, in place of those that it stores.
    """
    folder = Path(folder)
    card, sha256 = read_hashed_card(folder)
    card = card if tile is None else _tiled(card, tile)
    detector = start(card, partial(read_part, folder, card), threads, device, reference)
    return replace(detector, folder=folder.absolute(), sha256=sha256)


def start(
    card: ModelCard,
    read: Callable[[str], bytes],
    threads: int | None = None,
    device: Device | None = None,
    reference: ReferenceSource | None = None,
) -> Detector:
    """`read` gives a part of the model by its file name."""
    if device not in (None, "cpu", "cuda"):
        raise PartsightError(f"The device must be 'cpu' or 'cuda', not {device!r}.")
    alarms = FalseAlarms.from_bytes(read(FALSE_ALARMS)) if FALSE_ALARMS in card.sha256 else None
    locator = _locator(card, read, reference)
    on = partial(Detector, card, threads=threads, read_part=read, false_alarms=alarms, locator=locator)
    if not card.has_classes:
        if device == "cuda":
            raise ModelError(
                "A model of good pieces is in INT8, and runs on the CPU alone. Leave out --device."
            )
        return on(None, engine=f"{ANOMALY_GRAPH if card.anomalies else 'difference'} on CPU")
    if device == "cuda" or (device is None and not card.int8 and cuda_is_installed()):
        if cuda_is_installed() and (graph := open_on_gpu(read(GRAPH))):
            return on(graph, engine=f"{GRAPH} on CUDA")
        cause = "ONNX Runtime cannot use a GPU here: it needs onnxruntime-gpu, CUDA and cuDNN."
        if device:
            raise ModelError(f"{cause} Install them, or run on the CPU.")
        warnings.warn(f"{cause} The model runs on the CPU.", stacklevel=3)
    name, pixels = (INT8_GRAPH, INT8_TILE_PIXELS) if card.int8 else (GRAPH, TILE_PIXELS)
    return on(open_graph(read(name), threads), pixels, engine=f"{name} on CPU")


def _locator(card: ModelCard, read: Callable[[str], bytes], given: ReferenceSource | None) -> Locator | None:
    depth = card.preprocessing.bit_depth
    if given is not None:
        return Locator(open_references(given, depth))
    return Locator(unpacked(read(REFERENCES), depth)) if card.references else None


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
