"""A trained model, ready to find objects."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partsight.boxes import clip, sides
from partsight.detections import Detections
from partsight.errors import ModelError, PartsightError
from partsight.images import ImageSource, read_rgb
from partsight.runtime.card import ModelCard
from partsight.runtime.graph import Graph, open_graph
from partsight.runtime.model_folder import GRAPH, read_card, read_part
from partsight.runtime.preprocessing import stretch
from partsight.runtime.suppression import suppress


@dataclass(frozen=True)
class Detector:
    card: ModelCard
    graph: Graph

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
        if min_score is not None and not 0 <= min_score <= 1:
            raise PartsightError(f"The least score must be from 0 to 1, not {min_score}.")
        thresholds = np.array(
            [self.card.thresholds[name] if min_score is None else min_score for name in self.classes]
        )
        rgb = self.read(source)
        height, width = rgb.shape[:2]
        frame = self.card.preprocessing.apply(rgb)
        boxes, scores = self.graph(frame)
        if not np.isfinite(scores).all():  # or else a broken model would find every piece flawless
            raise ModelError("The model gave scores that are not numbers. Train it again.")

        # A box under its own threshold can still outvote one of a class with a lower threshold.
        cells, labels = np.nonzero(scores >= thresholds.min())
        boxes = clip(boxes[cells] / stretch(frame, width, height), width, height)
        found = Detections(boxes, scores[cells, labels].astype(float), labels, self.classes)
        found = found[(sides(boxes) > 0).all(axis=1)]
        kept, scores = suppress(found.boxes, found.scores, found.labels, self.card.suppression_iou)
        found = Detections(found.boxes[kept], scores, found.labels[kept], self.classes)
        return found[found.scores >= thresholds[found.labels]]


def load(folder: str | os.PathLike[str], *, threads: int | None = None) -> Detector:
    """Open a model folder. It uses every core unless `threads` says how many."""
    folder = Path(folder)
    card = read_card(folder)
    content = read_part(folder, card, GRAPH)
    try:
        graph = open_graph(content, threads)
        _, scores = graph(np.zeros((64, 64, 3), np.uint8))
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise ModelError(f"{folder / GRAPH} cannot be run: {error}. Copy the model again.") from error
    if scores.shape[1] != len(card.classes):
        raise ModelError(
            f"{folder}: model.json names {len(card.classes)} classes, but the graph has {scores.shape[1]}. "
            "Classes can be renamed there, but not added or removed."
        )
    return Detector(card, graph)
