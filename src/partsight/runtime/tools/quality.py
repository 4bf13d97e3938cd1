"""Whether a view can be judged at all: against the training images, and against its reference too."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from partsight.errors import ModelError
from partsight.geometry.frame_quality import unusable
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.card import ModelCard
from partsight.runtime.frame_check import REASONS, Flaw, flaws_of, measure, wrong_size
from partsight.runtime.model_folder import CARD, SCENE_GRAPH
from partsight.runtime.scene_check import SCENE_LIMITS, SCENE_REASONS, measure_scene
from partsight.runtime.session import open_graph
from partsight.runtime.tools.view import View

MOST_RESCALING = 1.5  # either way, against the reference
MOST_SPOTTED = 0.2  # of a frame, that may be set aside as a fault of the piece


class FrameCheck:
    def __init__(self, card: ModelCard, read: Callable[[str], bytes], threads: int | None) -> None:
        self.limits, self.reasons = card.frame_limits, REASONS
        self.measure: Callable[[np.ndarray], dict[str, float]] = measure
        if not (card.has_classes or card.anomalies):  # its references are all that it knows
            return
        if card.familiar is None or not card.familiar.limits.keys() >= {
            *(REASONS if card.anomalies else SCENE_LIMITS)
        }:
            raise ModelError(
                f"{CARD} lacks the limits of the frame check, so a black frame "
                "would pass. Copy the model again, or add them: partsight train DATA --from MODEL --out NEW"
            )
        if not card.anomalies:
            scene = open_graph(read(SCENE_GRAPH), threads)
            self.reasons, self.measure = SCENE_REASONS, partial(measure_scene, card.familiar, scene)

    def wrong_size(self, view: View) -> str | None:
        """A piece is located at any resolution, but a network finds objects at the size that it learnt."""
        reason = wrong_size(self.limits, *view.size) if self.limits else None
        if not (view.fit and reason):
            return reason
        if (
            view.card.has_classes
            and not 1 / MOST_RESCALING <= (scale := view.fit.pose.scale) <= MOST_RESCALING
        ):
            return f"It has the wrong resolution: the piece is {scale:.2f} times its size in the reference."
        return None

    def flaw(self, view: View, anomalies: AnomalyMap | None) -> Flaw | None:
        if view.fit and (reason := unusable(view.rgb, view.fit)):
            return Flaw(f"It cannot be judged: {reason}.", unusable=True)
        if (usual := view.as_trained) is None or not (flaws := self._flaws(usual.frame)):
            return None
        if view.fit:  # another design may be darker, or have no colour
            its_own = self._flaws(usual.control)
            flaws = {name: flaw for name, flaw in flaws.items() if name not in its_own}
        # One sharp spot outweighs all the grain of a plain sheet, which then seems out of focus.
        if flaws and anomalies and 0 < np.mean(anomalies.heat >= 1) <= MOST_SPOTTED:
            flaws = flaws if self._flaws(_without_spots(view.frame, anomalies)) else {}
        return next(iter(flaws.values()), None)

    def _flaws(self, frame: np.ndarray) -> dict[str, Flaw]:
        return flaws_of(self.limits, self.measure(frame), self.reasons) if self.limits else {}


def _without_spots(frame: np.ndarray, anomalies: AnomalyMap) -> np.ndarray:
    """With the frame's usual colour fading in over each anomaly."""
    spots = cv2.dilate((anomalies.heat >= 1).astype(np.float32), np.ones((3, 3), np.uint8))
    share = cv2.resize(spots, frame.shape[1::-1])[..., None]
    return (frame + share * (np.median(frame[::4, ::4], axis=(0, 1)) - frame)).round().astype(np.uint8)
