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
from partsight.runtime.suppression import suppress

LEAST_SCORE = 1e-6  # the last digit that is written
LEAST_SIDE = 0.02  # px; a box with less lies outside the image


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
        # A box under its own threshold can still outvote one of a class with a lower threshold.
        found = self._suppressed(self._candidates(source, thresholds.min()))
        return found[found.scores >= thresholds[found.labels]]

    def detect_for_scoring(self, source: ImageSource, min_score: float) -> Detections:
        """Like `detect`, but under the caps with which the model's paper was evaluated, if it has any."""
        caps = self.card.evaluation_caps
        least = max(min_score, caps.min_score)
        found = self._candidates(source, least)
        if caps.per_class:
            found = found[np.argsort(-found.scores, kind="stable")]
            rows = [np.flatnonzero(found.labels == label) for label in range(len(self.classes))]
            found = found[np.concatenate([best[: caps.per_class] for best in rows])]
        found = self._suppressed(found)
        return found[found.scores >= least][: caps.per_image]

    def _candidates(self, source: ImageSource, min_score: float) -> Detections:
        rgb = self.read(source)
        height, width = rgb.shape[:2]
        boxes, scores = self.graph(self.card.preprocessing.apply(rgb))
        if scores.shape[1] != len(self.classes):
            raise ModelError(
                f"model.json names {len(self.classes)} classes, but the graph has {scores.shape[1]}. "
                "Classes can be renamed there, but not added or removed."
            )
        if not np.isfinite(scores).all():  # or else a broken model would find every piece flawless
            raise ModelError("The model gave scores that are not numbers. Train it again.")
        rows, labels = np.nonzero(scores >= max(min_score, LEAST_SCORE))
        boxes = clip(boxes[rows] / self.card.preprocessing.stretch(width, height), width, height)
        found = Detections(boxes, scores[rows, labels].astype(float), labels, self.classes)
        return found[sides(boxes).min(axis=1) >= LEAST_SIDE]

    def _suppressed(self, found: Detections) -> Detections:
        rule = self.card.suppression
        kept, scores = suppress(
            found.boxes, found.scores, found.labels, rule.iou, second_opinions=rule.second_opinions
        )
        return Detections(found.boxes[kept], scores, found.labels[kept], self.classes)


def load(folder: str | os.PathLike[str], *, threads: int | None = None) -> Detector:
    """Open a model folder. It uses every core unless `threads` says how many."""
    folder = Path(folder)
    card = read_card(folder)
    content = read_part(folder, card, GRAPH)
    try:
        return Detector(card, open_graph(content, threads))
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise ModelError(f"{folder / GRAPH} cannot be run: {error}. Upgrade onnxruntime.") from error
