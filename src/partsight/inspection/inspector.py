"""A verdict for each piece. A piece passes only if it was read, looked familiar and kept every rule."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np

from partsight.detections import Detections
from partsight.errors import ModelError, PartsightError, RulesError
from partsight.images import ImageSource
from partsight.inspection.rules import Check, Rule, read_rules
from partsight.runtime.detector import Detector, load
from partsight.runtime.frame_check import LIMITS, FrameCheck
from partsight.runtime.model_folder import CARD, SCENE_GRAPH, read_part
from partsight.runtime.session import open_graph
from partsight.sources.frame import Frame, ReadError

VERDICTS = ("pass", "fail", "uninspected")


@dataclass(frozen=True, kw_only=True)
class Inspection:
    verdict: Literal["pass", "fail", "uninspected"]
    reasons: tuple[str, ...]  # the rules that were broken; or all, if they held; or what prevented a verdict
    model_sha256: str  # of model.json, which holds the thresholds and the digests of the other files
    rules_sha256: str
    inspected_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    size: tuple[int, int] | None = None  # width and height; None, like `detections`, after an error
    detections: Detections | None = None
    checks: tuple[Check, ...] = ()

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        """So that `if inspector.inspect(piece):` cannot let every piece through."""
        return self.passed

    def to_json(self) -> dict[str, Any]:
        seen: dict[str, Any] = {"error": self.reasons[0]}
        if self.size and self.detections is not None:
            seen = {"width": self.size[0], "height": self.size[1], "detections": self.detections.to_records()}
        return (
            {"verdict": self.verdict, "reasons": list(self.reasons)}
            | seen
            | {
                "inspected_at": self.inspected_at.isoformat(timespec="milliseconds"),
                "model_sha256": self.model_sha256,
                "rules_sha256": self.rules_sha256,
            }
        )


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

    def inspect(self, source: ImageSource) -> Inspection:
        """Judge a path, a PIL image or an RGB array. Whatever goes wrong gives `uninspected`."""
        try:
            rgb = self.detector.read(source)
            complaint = self.complaint(rgb)
            result = self.judge(self.detector.detect(rgb), complaint)
        except Exception as error:  # the line goes on, and this piece does not pass
            return self.refuse(str(error) if isinstance(error, PartsightError) else repr(error))
        return replace(result, size=(rgb.shape[1], rgb.shape[0]))

    def inspect_frame(self, frame: Frame | ReadError) -> Inspection:
        return self.refuse(frame.error) if isinstance(frame, ReadError) else self.inspect(frame.rgb)

    def complaint(self, rgb: np.ndarray) -> str | None:
        """Why no verdict can be given on this picture, if none can."""
        height, width = rgb.shape[:2]
        if complaint := self.frame_check.size_complaint(width, height):
            return complaint
        for number, rule in enumerate(self.rules, start=1):
            if rule.lies_outside(width, height):
                return f"The region of rule {number} lies outside this frame of {width}x{height}."
        return self.frame_check.complaint(self.detector.card.preprocessing.without_ace().apply(rgb))

    def judge(self, found: Detections, complaint: str | None = None) -> Inspection:
        if complaint:
            return replace(self.refuse(complaint), detections=found)
        checks = tuple(rule.check(found) for rule in self.rules)
        broken = [check for check in checks if not check.holds]
        return Inspection(
            verdict="fail" if broken else "pass",
            reasons=tuple(map(str, broken or checks)),
            model_sha256=self.model_sha256,
            rules_sha256=self.rules_sha256,
            detections=found,
            checks=checks,
        )

    def refuse(self, reason: str) -> Inspection:
        hashes = {"model_sha256": self.model_sha256, "rules_sha256": self.rules_sha256}
        return Inspection(verdict="uninspected", reasons=(reason,), **hashes)  # type: ignore[arg-type]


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
