"""Rules: how many objects of which classes a good piece has, and where."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from partsight.boxes import centres
from partsight.detections import Detections
from partsight.inspection.observation import Observation

Count = Annotated[int, Field(ge=0)]


class Rule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    name: str | None = None
    label: list[str] = Field(min_length=1)  # counted together
    count: Count | None = None
    min: Count | None = None
    max: Count | None = None
    region: list[float] | None = Field(default=None, min_length=4, max_length=4)

    @field_validator("label", mode="before")
    @classmethod
    def _one_or_several(cls, label: Any) -> Any:
        return [label] if isinstance(label, str) else label

    @model_validator(mode="after")
    def _can_pass_and_can_fail(self) -> Self:
        if self.count is not None and (self.min is not None or self.max is not None):
            raise ValueError("give count, or min and max, but not both")
        if self.count is None and not self.min and self.max is None:
            raise ValueError("no piece could fail it. Give count, max, or a min above 0")
        if self.min and self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}")
        if self.region:
            left, top, right, bottom = self.region
            if right <= max(left, 1) or bottom <= max(top, 1):
                raise ValueError(f"region {self.region} must be [left, top, right, bottom] in pixels")
        return self

    def check(self, seen: Observation) -> "Check":
        found = seen.detections
        counted = np.isin(
            found.labels, [label for label, name in enumerate(found.classes) if name in self.label]
        )
        if self.region:
            middle = centres(found.boxes)
            counted &= ((middle >= self.region[:2]) & (middle <= self.region[2:])).all(axis=1)
        return Check(self, found[counted])

    def allows(self, count: int) -> bool:
        if self.count is not None:
            return count == self.count
        return count >= (self.min or 0) and (self.max is None or count <= self.max)

    @property
    def wanted(self) -> str:
        if self.count is not None or self.max == 0:
            return f"expected {self.count or 'none'}"
        if self.max is None:
            return f"expected at least {self.min}"
        return f"expected {self.min} to {self.max}" if self.min else f"expected at most {self.max}"

    def lies_outside(self, width: int, height: int) -> bool:
        """Whether its region misses a frame, which then cannot show that the rule holds."""
        return bool(self.region and (self.region[0] >= width or self.region[1] >= height))


@dataclass(frozen=True)
class Check:
    rule: Rule
    objects: Detections  # that the rule counts

    @property
    def holds(self) -> bool:
        return self.rule.allows(len(self.objects))

    def __str__(self) -> str:
        rule = self.rule
        found = " and ".join(f"{count} {name}" for name, count in self.objects.counts().items())
        found = found or f"no {' or '.join(rule.label)}"
        where = f" in [{', '.join(f'{side:g}' for side in rule.region)}]" if rule.region else ""
        return f"{f'{rule.name}: found' if rule.name else 'Found'} {found}{where}; {rule.wanted}."
