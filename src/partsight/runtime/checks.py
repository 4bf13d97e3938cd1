"""Holding a frame against the training images, by whatever a model knows of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from partsight.detections import Detections
from partsight.errors import ModelError
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.anomaly_model import AnomalyModel
from partsight.runtime.card import ModelCard
from partsight.runtime.frame_check import ANOTHER_SCENE, REASONS, measure, out_of_limits
from partsight.runtime.model_folder import CARD, SCENE_GRAPH
from partsight.runtime.scene_check import SCENE_LIMITS, check_scene
from partsight.runtime.session import open_graph

MOST_LOCAL_SHARE, CALM = 0.4, 0.3


@dataclass(frozen=True)
class Examination:
    """All that a model can say of one photograph."""

    detections: Detections  # of its own classes
    anomalies: AnomalyMap | None = None
    doubt: str | None = None  # why the frame shows nothing to judge by: it is black, blurred, colourless
    strange: str | None = None  # why a sound picture is, as a whole, unlike the training images


class Checks:
    def __init__(self, card: ModelCard, read: Callable[[str], bytes], threads: int | None) -> None:
        wanted = REASONS.keys() if card.anomalies else SCENE_LIMITS
        if card.familiar is None or not card.familiar.limits.keys() >= wanted:
            raise ModelError(
                f"{CARD} lacks the limits of the frame check, so a black frame "
                "would pass. Copy the model again, or add them: partsight train DATA --from MODEL --out NEW"
            )
        self.familiar = card.familiar
        self.model = AnomalyModel(card.anomalies, read, threads) if card.anomalies else None
        self.scene = None if card.anomalies else open_graph(read(SCENE_GRAPH), threads)

    def __call__(
        self, found: Detections, frame: np.ndarray, size: tuple[int, int], anomalies: bool
    ) -> Examination:
        """`frame` is a photograph of this `size` at the model's scale, before any light correction."""
        if self.scene:
            reason = check_scene(self.familiar, self.scene, frame)
        else:
            reason = out_of_limits(self.familiar, measure(frame))
        if reason and not reason.startswith(ANOTHER_SCENE):
            return Examination(found, doubt=reason)
        if not (self.model and anomalies):
            return Examination(found, strange=reason)
        heat, strangeness = self.model(frame)
        if strangeness >= 1 and not _is_local(heat):
            reason = f"{ANOTHER_SCENE}: it is {strangeness:.2f} times as far from them as is allowed."
        return Examination(found, AnomalyMap(heat, size), strange=reason)


def _is_local(heat: np.ndarray) -> bool:
    """In a fixture one defect changes the whole frame's statistics. The rest of the frame is calm then."""
    return bool(0 < np.mean(heat >= 1) <= MOST_LOCAL_SHARE and np.median(heat) < CALM)
