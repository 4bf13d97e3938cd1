"""The verdict on one piece, with what led to it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, cast

from partsight.detections import Detections
from partsight.inspection.record import VERDICTS, Cause, Record, Verdict
from partsight.inspection.rules import Check
from partsight.sources.frame import Origin

__all__ = ["VERDICTS", "Cause", "Inspection"]


@dataclass(frozen=True, kw_only=True)
class Inspection:
    verdict: Verdict
    reasons: tuple[str, ...]  # the rules that were broken; or all, if they held; or what prevented a verdict
    cause: int = Cause.NONE  # the number of the first broken rule, or a `Cause`
    origin: Origin | None = None
    inspected_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    size: tuple[int, int] | None = None  # width and height; None, like `detections`, after an error
    detections: Detections | None = None
    checks: tuple[Check, ...] = ()
    model_sha256: str | None = None  # of model.json, which holds the thresholds and the other files' digests
    rules_sha256: str | None = None

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        """So that `if inspector.inspect(piece):` cannot let every piece through."""
        return self.passed

    def to_json(self) -> Record:
        seen: dict[str, Any] = {"error": self.reasons[0]}
        if self.size and self.detections is not None:
            seen = {"width": self.size[0], "height": self.size[1], "detections": self.detections.to_records()}
        fields = {
            **(self.origin.to_json() if self.origin else {}),
            "verdict": self.verdict,
            "reasons": list(self.reasons),
            **seen,
            "inspected_at": self.inspected_at.isoformat(timespec="milliseconds"),
            "model_sha256": self.model_sha256,
            "rules_sha256": self.rules_sha256,
        }
        return cast(Record, {key: value for key, value in fields.items() if value is not None})
