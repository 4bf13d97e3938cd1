"""A trained model, ready to find objects."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np

from partsight.boxes import clip, sides
from partsight.detections import Detections
from partsight.errors import ModelError, PartsightError
from partsight.images import ImageSource, read_rgb
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.card import ModelCard
from partsight.runtime.frame_check import ANOTHER_SCENE, LIMITS, FrameCheck
from partsight.runtime.model_folder import CARD, GRAPH, INT8_GRAPH, SCENE_GRAPH, read_hashed_card, read_part
from partsight.runtime.nms import least_candidate, suppress
from partsight.runtime.preprocessing import region
from partsight.runtime.session import Graph, cuda_is_installed, open_graph, open_on_gpu
from partsight.runtime.tiling import LEAST_TILE, Tile, fixed_tiles, free_tiles, margin_for

AP_MIN_SCORE = 0.001  # down to which a model runs when it is scored
LEAST_SCORE = 1e-6  # the last digit that is written
LEAST_SIDE = 0.02  # px; a box with less lies outside the image
TILE_PIXELS, INT8_TILE_PIXELS = 3_200_000, 6_000_000  # for which the network takes about 700 MB


Device = Literal["cpu", "cuda"]


@dataclass(frozen=True)
class Examination:
    """All that a model can say of one photograph."""

    detections: Detections  # of its own classes
    anomalies: AnomalyMap | None = None
    doubt: str | None = None  # why the frame shows nothing to judge by: it is black, blurred, colourless
    strange: str | None = None  # why a sound picture is, as a whole, unlike the training images


@dataclass(frozen=True)
class Detector:
    card: ModelCard
    graph: Graph
    tile_pixels: int = TILE_PIXELS
    folder: Path | None = None  # that it was opened from
    sha256: str = ""  # of the model.json that `card` was parsed from
    engine: str = ""  # which graph runs, and on what
    threads: int | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    @property
    def thresholds(self) -> dict[str, float]:
        """The least score at which each class is reported."""
        return dict(self.card.thresholds)

    @property
    def knows_anomalies(self) -> bool:
        return False

    @cached_property
    def frame_check(self) -> FrameCheck:
        """Opened on first use, since `detect` does without it."""
        familiar = self.card.familiar
        if self.folder is None or familiar is None or familiar.limits.keys() != LIMITS:
            raise ModelError(
                f"{self.folder}/{CARD} lacks the limits by which an unfamiliar frame is known, so a black "
                "frame would pass. Copy the model again, or add them: "
                f"partsight train DATA --from {self.folder} --out NEW"
            )
        return FrameCheck(familiar, open_graph(read_part(self.folder, self.card, SCENE_GRAPH), self.threads))

    def open_checks(self) -> None:
        """Open now all that `examine` needs, so that a damaged folder is refused before the first piece."""
        _ = self.frame_check

    def size_doubt(self, width: int, height: int) -> str | None:
        """Why a photograph of this size cannot be judged, if it cannot."""
        return self.frame_check.size_complaint(width, height)

    def read(self, source: ImageSource) -> np.ndarray:
        """The upright 8-bit RGB picture that `detect` works on."""
        return read_rgb(source, self.card.preprocessing.bit_depth)

    def detect(self, source: ImageSource, *, min_score: float | None = None) -> Detections:
        """Every object in a path, PIL image or RGB array, best first.

        `min_score` takes the place of the model's own threshold for every class.
        """
        return self.examine(self.read(source), min_score=min_score, familiar=False).detections

    def examine(
        self,
        rgb: np.ndarray,
        *,
        min_score: float | None = None,
        familiar: bool = True,
        anomalies: bool = True,
    ) -> Examination:
        """Detect, and with `familiar` also hold the picture against the training images.

        Without `anomalies`, only the frame as a whole is checked.
        """
        require_score(min_score)
        preprocessing = self.card.preprocessing
        resized = preprocessing.apply(rgb)
        least = self._thresholds if min_score is None else np.full(len(self.classes), min_score)
        found = self._suppress(self._candidates(rgb, resized, least.min()), least.min())
        found = found[found.scores >= least[found.labels]]
        if not familiar:
            return Examination(found)
        plain = preprocessing.without_ace().apply(rgb) if preprocessing.ace_slope else resized
        reason = self.frame_check.complaint(plain)
        if reason and reason.startswith(ANOTHER_SCENE):
            return Examination(found, strange=reason)
        return Examination(found, doubt=reason)

    def detect_for_scoring(self, source: ImageSource, min_score: float) -> Detections:
        """Like `detect`, but under the caps with which the model's paper was evaluated, if it has any."""
        caps = self.card.evaluation_caps
        least = max(min_score, caps.min_score)
        rgb = self.read(source)
        found = self._candidates(rgb, self.card.preprocessing.apply(rgb), least)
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

    def _candidates(self, rgb: np.ndarray, resized: np.ndarray, min_score: float) -> Detections:
        height, width = rgb.shape[:2]
        frame = self.card.lit(resized)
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


def load(
    folder: str | os.PathLike[str],
    *,
    threads: int | None = None,
    tile: int | None = None,
    device: Device | None = None,
) -> Detector:
    """Open a model folder. It runs on every core unless `threads` says how many.

    It runs the graph that its thresholds were chosen with: an INT8 one on the CPU, and a float one on a GPU
    if there is one. `device="cuda"` insists on the GPU, and so on the float graph.
    With `tile`, one of the papers' models reads images in squares of that many pixels.
    """
    folder = Path(folder)
    card, sha256 = read_hashed_card(folder)
    card = card if tile is None else _tiled(card, tile)
    detector = start(card, partial(read_part, folder, card), threads, device)
    return replace(detector, folder=folder.absolute(), sha256=sha256, threads=threads)


def start(
    card: ModelCard, read: Callable[[str], bytes], threads: int | None = None, device: Device | None = None
) -> Detector:
    """`read` gives a graph by its file name."""
    if device not in (None, "cpu", "cuda"):
        raise PartsightError(f"The device must be 'cpu' or 'cuda', not {device!r}.")
    if device == "cuda" or (device is None and not card.int8 and cuda_is_installed()):
        if cuda_is_installed() and (graph := open_on_gpu(read(GRAPH))):
            return Detector(card, graph, engine=f"{GRAPH} on CUDA")
        cause = "ONNX Runtime cannot use a GPU here: it needs onnxruntime-gpu, CUDA and cuDNN."
        if device:
            raise ModelError(f"{cause} Install them, or run on the CPU.")
        warnings.warn(f"{cause} The model runs on the CPU.", stacklevel=3)
    name, pixels = (INT8_GRAPH, INT8_TILE_PIXELS) if card.int8 else (GRAPH, TILE_PIXELS)
    return Detector(card, open_graph(read(name), threads), pixels, engine=f"{name} on CPU")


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
