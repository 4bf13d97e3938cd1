"""A verdict for each piece. A piece passes only if it was read, looked familiar and kept every rule."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partsight.detections import Detections
from partsight.errors import ImageError, ModelError, PartsightError, RulesError
from partsight.images import ImageSource
from partsight.inspection.observation import Doubt, Observation
from partsight.inspection.record import VERDICTS, Cause
from partsight.inspection.rules import Rule
from partsight.inspection.rules_file import read_rules
from partsight.inspection.verdict import Inspection
from partsight.runtime.detector import Detector, load
from partsight.runtime.frame_check import LIMITS, FrameCheck
from partsight.runtime.model_folder import CARD, SCENE_GRAPH, read_part
from partsight.runtime.session import open_graph
from partsight.sources.frame import Frame, Origin, ReadError

__all__ = ["VERDICTS", "Inspection", "Inspector", "load_inspector"]


@dataclass(frozen=True)
class Inspector:
    detector: Detector
    frame_check: FrameCheck
    rules: tuple[Rule, ...]
    model_sha256: str
    rules_sha256: str

    @property
    def unruled_classes(self) -> list[str]:
        """Those that the model finds but no rule counts."""
        return [name for name in self.detector.classes if not any(name in rule.label for rule in self.rules)]

    @property
    def thresholds(self) -> dict[str, float]:
        return self.detector.thresholds

    def inspect(self, source: ImageSource) -> Inspection:
        """Judge a path, a PIL image or an RGB array. Whatever goes wrong gives `uninspected`."""
        try:
            return self.judge(self.observe(self.detector.read(source)))
        except ImageError as error:
            return self.refuse(str(error), Cause.UNREADABLE)
        except Exception as error:  # the line goes on, and this piece does not pass
            return self.refuse(str(error) if isinstance(error, PartsightError) else repr(error))

    def inspect_frame(self, frame: Frame | ReadError) -> Inspection:
        if isinstance(frame, ReadError):
            return self.refuse(frame.error, Cause.UNREADABLE, frame.origin)
        return replace(self.inspect(frame.rgb), origin=frame.origin)

    def observe(self, rgb: np.ndarray, *, min_score: float | None = None) -> Observation:
        """The slow half of `inspect`. It keeps boxes down to `min_score`, for `judge` at other thresholds."""
        least = None if min_score is None else min(min_score, *self.thresholds.values())
        doubt = self._doubt(rgb)
        return Observation(self.detector.detect(rgb, min_score=least), (rgb.shape[1], rgb.shape[0]), doubt)

    def judge(self, observation: Observation, thresholds: Mapping[str, float] | None = None) -> Inspection:
        """The quick half. `thresholds` take the place of the model's, for the classes that they name."""
        if isinstance(observation, Detections):
            doubt = Doubt(thresholds, Cause.STRANGE_FRAME) if thresholds else None
            return self.judge(Observation(observation, doubt=doubt), dict.fromkeys(observation.classes, 0))
        found, least = observation.detections, self.thresholds | dict(thresholds or {})
        found = found[found.scores >= np.array([least[name] for name in found.classes])[found.labels]]
        seen = replace(observation, detections=found)
        if seen.doubt:
            return replace(self.refuse(*seen.doubt), size=seen.size, detections=found)
        checks = tuple(rule.check(seen) for rule in self.rules)
        broken = {number: check for number, check in enumerate(checks, start=1) if not check.holds}
        return Inspection(
            verdict="fail" if broken else "pass",
            reasons=tuple(map(str, broken.values() or checks)),
            cause=min(broken, default=Cause.NONE),
            size=seen.size,
            detections=found,
            checks=checks,
            model_sha256=self.model_sha256,
            rules_sha256=self.rules_sha256,
        )

    def allows(self, labelled: Detections) -> bool:
        """Whether a piece with these objects keeps every rule: the true verdict, if they are its labels."""
        return all(rule.check(Observation(labelled)).holds for rule in self.rules)

    def refuse(self, reason: str, cause: Cause = Cause.ERROR, origin: Origin | None = None) -> Inspection:
        return Inspection(
            verdict="uninspected",
            reasons=(reason,),
            cause=cause,
            origin=origin,
            model_sha256=self.model_sha256,
            rules_sha256=self.rules_sha256,
        )

    def complaint(self, rgb: np.ndarray) -> str | None:
        return doubt.reason if (doubt := self._doubt(rgb)) else None

    def _doubt(self, rgb: np.ndarray) -> Doubt | None:
        height, width = rgb.shape[:2]
        if reason := self.frame_check.size_complaint(width, height):
            return Doubt(reason, Cause.WRONG_SIZE)
        for number, rule in enumerate(self.rules, start=1):
            if rule.lies_outside(width, height):
                reason = f"The region of rule {number} lies outside this frame of {width}x{height}."
                return Doubt(reason, Cause.OUT_OF_VIEW)
        reason = self.frame_check.complaint(self.detector.card.preprocessing.without_ace().apply(rgb))
        return Doubt(reason, Cause.STRANGE_FRAME) if reason else None


def load_inspector(
    model: str | os.PathLike[str], rules: str | os.PathLike[str], *, threads: int | None = None
) -> Inspector:
    """Open a model folder and a rules file."""
    folder, detector = Path(model), load(model, threads=threads)
    familiar = detector.card.familiar
    if familiar is None or familiar.limits.keys() != LIMITS:
        raise ModelError(
            f"{folder / CARD} lacks the limits by which an unfamiliar frame is known, so a black frame would "
            f"pass. Copy the model again, or add them: partsight train DATA --from {folder} --out NEW"
        )
    checked, content = read_rules(Path(rules), detector.classes)
    for number, rule in enumerate(checked, start=1):
        if rule.lies_outside(familiar.widths[1], familiar.heights[1]):
            raise RulesError(
                f"{rules}: the region of rule {number}, {rule.region}, lies outside the model's frames of "
                f"up to {familiar.widths[1]}x{familiar.heights[1]}. Give it in pixels of the photographs."
            )
    frame_check = FrameCheck(familiar, open_graph(read_part(folder, detector.card, SCENE_GRAPH), threads))
    hashes = (hashlib.sha256(each).hexdigest() for each in ((folder / CARD).read_bytes(), content))
    return Inspector(detector, frame_check, tuple(checked), *hashes)
