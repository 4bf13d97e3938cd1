"""The verdict on one piece, with what led to it."""

from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Self, cast

import numpy as np

from partsight.detections import Detections
from partsight.geometry.calibration import Calibration
from partsight.geometry.fit import Fit, Pose
from partsight.inspection.checks import Check
from partsight.inspection.observation import Unknown
from partsight.inspection.record import Cause, Record, Value, Verdict
from partsight.inspection.rule_set import design_of
from partsight.inspection.rules import Ignore
from partsight.sources.frame import Origin


@dataclass(frozen=True, kw_only=True, eq=False)
class Inspection:
    verdict: Verdict
    reasons: tuple[str, ...]  # the rules that were broken; or all, if they held; or what prevented a verdict
    cause: int = Cause.NONE  # the number of the first broken rule, or a `Cause`
    score: float | None = None  # how near the piece came to failing, where 1 is the limit
    values: dict[str, Value] = field(default_factory=dict)  # by each rule's name
    tools: tuple[str, ...] = ()  # that ran
    notes: tuple[str, ...] = ()  # on what limits the verdict
    origin: Origin | None = None
    inspected_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    size: tuple[int, int] | None = None  # width and height; None, like `detections`, after an error
    detections: Detections | None = None
    culprits: np.ndarray | None = field(default=None, repr=False)  # a mask: the detections that broke a rule
    checks: tuple[Check, ...] = field(default=(), repr=False)
    ignores: tuple[Ignore, ...] = field(default=(), repr=False)
    heat: np.ndarray | None = field(default=None, repr=False)  # evenly over the photograph; 1 is the limit
    fit: Fit | None = field(default=None, repr=False)

    model_sha256: str | None = None  # of model.json, which holds the thresholds and the other files' digests
    rules_sha256: str | None = None
    engine: str | None = None  # which graph ran, and on what
    calibration: Calibration | None = field(default=None, repr=False)

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        """So that `if inspector.inspect(piece):` cannot let every piece through."""
        return self.passed

    @property
    def reference(self) -> str | None:
        return design_of(self.fit)

    @property
    def pose(self) -> Pose | None:
        return self.fit.pose if self.fit else None

    @property
    def causes(self) -> list[str]:
        """Short names, which are the same from piece to piece and so can be counted."""
        broken = list(dict.fromkeys(check.title for check in self.checks if check.broken))
        return broken or ([Cause(self.cause).name.lower().replace("_", " ")] if self.cause else [])

    def withheld(self, unknown: Unknown) -> Self:
        """Uninspected after all, with what was seen."""
        unjudged: dict[str, Any] = {"score": None, "values": {}, "culprits": None, "checks": ()}
        return replace(
            self, verdict="uninspected", reasons=(unknown.reason,), cause=unknown.cause, **unjudged
        )

    def to_json(self) -> Record:
        fields = {
            **(self.origin.to_json() if self.origin else {}),
            "verdict": self.verdict,
            "reasons": list(self.reasons),
            **self._seen(),
            "inspected_at": self.inspected_at.isoformat(timespec="milliseconds"),
            "model_sha256": self.model_sha256,
            "rules_sha256": self.rules_sha256,
            "score": self.score,
            "cause": int(self.cause),
            "causes": self.causes,
            "values": self.values or None,
            "tools": list(self.tools) or None,
            "notes": list(self.notes) or None,
            "reference": self.reference,
            "pose": self.pose and {key: round(value, 4) + 0.0 for key, value in asdict(self.pose).items()},
            "engine": self.engine,
            "reference_sha256": self.fit and self.fit.reference.sha256,
            "calibration_sha256": self.calibration and self.calibration.sha256,
        }
        return cast(Record, {key: value for key, value in fields.items() if value is not None})

    def _seen(self) -> dict[str, Any]:
        if self.size is None or self.detections is None:
            return {"error": self.reasons[0]}
        measured = self.calibration and not self.calibration.refusal(self.size)
        rows = (
            self.calibration.records(self.detections)
            if self.calibration and measured
            else self.detections.to_records()
        )
        return {"width": self.size[0], "height": self.size[1], "detections": rows}
