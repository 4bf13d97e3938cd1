"""The kinds of rule: how many objects a good piece has and where, how large they are, and how far apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Self, get_args

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, model_validator

from partsight.boxes import centres
from partsight.inspection.checks import Check
from partsight.inspection.objects import Objects, Side, Unit
from partsight.inspection.regions import Region

WEAKEST = 0.1  # the least strength of a box that still bears on a piece's score

Count = Annotated[int, Field(ge=0)]
Length = Annotated[float, Field(gt=0)]
Names = Annotated[
    list[str],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(min_length=1),
]
GivenRegion = Annotated[Region, PlainValidator(Region.parse)]


@dataclass(frozen=True)
class Tolerance:
    """The least and most of a length."""

    least: float | None
    most: float | None
    unit: Unit

    def __str__(self) -> str:
        return f"{_range(self.least, self.most)} {self.unit}"

    def allow(self, lengths: np.ndarray) -> np.ndarray:
        return (lengths >= (self.least or 0)) & (lengths <= (self.most or math.inf))

    def nearness(self, lengths: np.ndarray) -> np.ndarray:
        if self.least and self.most:
            return abs(2 * lengths - self.least - self.most) / (self.most - self.least)
        return lengths / self.most if self.most else (self.least or 0) / lengths.clip(min=1e-9)

    def show(self, length: float) -> str:
        """With enough digits that a length just past a limit does not read as the limit itself."""
        digits = 1 if self.unit == "px" else 2
        while digits < 6 and self.allow(np.array(round(length, digits))) != self.allow(np.array(length)):
            digits += 1
        return f"{round(length, digits):.10g} {self.unit}"


class Table(BaseModel):
    """One table of a rules file."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    name: str | None = None
    reference: Names | None = None  # the designs that it is for; without it, all

    def is_for(self, reference: str | None) -> bool:
        return self.reference is None or reference in self.reference

    def _limits(self, what: str) -> Tolerance:
        """From the keys min_WHAT_px, max_WHAT_px, min_WHAT_mm and max_WHAT_mm."""
        both = (
            Tolerance(getattr(self, f"min_{what}_{unit}"), getattr(self, f"max_{what}_{unit}"), unit)
            for unit in get_args(Unit)
        )
        given = [limits for limits in both if limits.least or limits.most]
        if len(given) != 1:
            raise ValueError(f"give min_{what}_px, max_{what}_px or both, or else the same in _mm")
        if (limits := given[0]).least and limits.most and limits.least >= limits.most:
            raise ValueError(f"the least {what}, {limits.least:g}, must be under the most, {limits.most:g}")
        return limits


class Ignore(Table):
    """An area in which nothing counts, or nothing of some classes."""

    region: GivenRegion
    label: Names | None = None


class ObjectRule(Table):
    """On the objects of some classes, anywhere or in a region."""

    label: Names  # taken together
    region: GivenRegion | None = None
    side: Side = "longer"  # of a box, which is its size
    limit: Annotated[float, Field(ge=0.005, le=200)] | None = None  # in place of the file's

    @property
    def title(self) -> str:
        *others, last = self.label
        classes = f"{', '.join(others)} or {last}" if others else last
        return self.name or (f"{classes} in {self.region}" if self.region else classes)

    def covers(self, objects: Objects) -> np.ndarray:
        named = objects.named(*self.label)
        return objects.inside(self.region, named) if self.region else named

    def _made(self, holds: bool, finding: str, nearness: float, **more: Any) -> Check:
        made = Check(self.title, holds, finding, float(nearness), needs=[self.region], shape=self.region)
        return replace(made, caption=self.name or ", ".join(self.label), **more)


class CountRule(ObjectRule):
    count: Count | None = None
    min: Count | None = None
    max: Count | None = None
    over_px: Length | None = None  # only larger objects are counted
    over_mm: Length | None = None

    @model_validator(mode="after")
    def _can_pass_and_can_fail(self) -> Self:
        if self.count is not None and (self.min is not None or self.max is not None):
            raise ValueError("give count, or min and max, but not both")
        if not self.least and self.most is None:
            raise ValueError("no piece could fail it. Give count, max, or a min above 0")
        if self.most is not None and self.least > self.most:
            raise ValueError(f"min {self.min} is above max {self.max}")
        if self.over_px and self.over_mm:
            raise ValueError("give over_px or over_mm, but not both")
        return self

    @property
    def least(self) -> int:
        return self.count or self.min or 0

    @property
    def most(self) -> int | None:
        return self.max if self.count is None else self.count

    @property
    def unit(self) -> Unit:
        return "mm" if self.over_mm else "px"

    @property
    def requires(self) -> bool:
        """Whether a piece without its objects breaks it."""
        return self.least > 0

    @property
    def forbids(self) -> bool:
        """Whether one more object can break it."""
        return self.most is not None

    def picks(self, objects: Objects) -> np.ndarray:
        picked, over = self.covers(objects), self.over_px or self.over_mm
        return picked & (objects.sizes(self.unit, self.side) > over) if over else picked

    def check(self, objects: Objects) -> Check:
        objects = objects.under(self.limit)
        picked = self.picks(objects)
        counted = picked & objects.reported
        present = picked & objects.on_the_piece if self.least else picked
        too_many = self.most is not None and counted.sum() > self.most
        counted = counted if too_many else counted & present
        # It comes down to two objects: the last that is required, and the first that is too many.
        nearness = 1 / (_strongest(objects, present, self.least) or WEAKEST) if self.least else 0
        if self.most is not None:
            nearness = max(nearness, _strongest(objects, picked, self.most + 1))
        count, size = int(counted.sum()), self.over_px or self.over_mm
        over = f" over {size:g} {self.unit}" if size else ""
        kinds = self._kinds(objects.found[counted].counts().most_common())
        return self._made(
            count >= self.least and not too_many,
            f"found {count}{over}{kinds}, expected {_range(self.least, self.most)}",
            nearness,
            value=count,
            culprits=counted & too_many,
            sized=self.covers(objects) & objects.reported & ~picked if over else False,
            spare=0 if count < self.least else len(picked) if self.most is None else self.most - count,
        )

    def _kinds(self, counts: Sequence[tuple[str, int]]) -> str:
        """Which classes were found, unless the title says so."""
        if not counts or (len(self.label) == 1 and self.label[0] in self.title):
            return ""
        return f" ({counts[0][0] if len(counts) == 1 else ', '.join(f'{n} {name}' for name, n in counts)})"


class SizeRule(ObjectRule):
    """Every object is within the limits. With a least size, there must be one to measure."""

    min_size_px: Length | None = None
    max_size_px: Length | None = None
    min_size_mm: Length | None = None
    max_size_mm: Length | None = None

    def model_post_init(self, _: Any) -> None:
        self._limits("size")

    @property
    def unit(self) -> Unit:
        return self._limits("size").unit

    @property
    def requires(self) -> bool:
        return bool(self._limits("size").least)

    @property
    def forbids(self) -> bool:
        return True

    def check(self, objects: Objects) -> Check:
        objects = objects.under(self.limit)
        limits, picked = self._limits("size"), self.covers(objects)
        counted, sizes = picked & objects.reported, objects.sizes(limits.unit, self.side)
        culprits, by_size = counted & ~limits.allow(sizes), limits.nearness(sizes)
        # An object breaks the rule when it is both sure enough and of the wrong size.
        nearness = float(np.minimum(by_size, objects.strengths).max(where=picked, initial=0))
        if culprits.any() or (counted & objects.on_the_piece if self.requires else counted).any():
            worst = limits.show(float(sizes[counted][by_size[counted].argmax()]))
            more = f" and {culprits.sum() - 1} more out of limits" if culprits.sum() > 1 else ""
            holds, finding = not culprits.any(), f"measured {worst}{more}, expected {limits}"
        elif self.requires:
            holds, finding, nearness = False, f"found none to measure, expected {limits}", 1 / WEAKEST
        else:
            holds, finding = True, f"found 0, expected none over {limits.most:.10g} {limits.unit}"
        measured = sizes[counted].astype(float).round(3).tolist()
        value = measured if len(measured) > 1 else next(iter(measured), None)
        too_large = sizes > (limits.most or math.inf)  # however much more of it there is
        return self._made(
            holds, finding, nearness, value=value, culprits=culprits, sized=counted & ~too_large
        )


class DistanceRule(Table):
    """Between the centres of two objects, each of which another rule counts in its region."""

    between: tuple[CountRule, CountRule]  # by their names, in the file
    min_distance_px: Length | None = None
    max_distance_px: Length | None = None
    min_distance_mm: Length | None = None
    max_distance_mm: Length | None = None

    def model_post_init(self, _: Any) -> None:
        self._limits("distance")

    @property
    def title(self) -> str:
        return self.name or " to ".join(end.title for end in self.between)

    @property
    def unit(self) -> Unit:
        return self._limits("distance").unit

    def check(self, objects: Objects) -> Check:
        limits = self._limits("distance")
        first, second = (end.picks(objects) & objects.under(end.limit).reported for end in self.between)
        both, made = first | second, partial(Check, self.title, needs=[end.region for end in self.between])
        if (first.sum(), second.sum(), both.sum()) != (1, 1, 2):
            finding = f"needs one object of its own at each end, found {first.sum()} and {second.sum()}"
            return made(False, finding, 1, culprits=np.zeros_like(both))
        ends = objects[both]
        distance = np.array(math.dist(*ends.centres(limits.unit)))
        holds = bool(limits.allow(distance))
        return made(
            holds,
            f"measured {limits.show(float(distance))}, expected {limits}",
            float(limits.nearness(distance)),
            value=round(float(distance), 3),
            culprits=both & (not holds),
            sized=both,
            shape=centres(ends.found.boxes),
            caption=self.title,
        )


Rule = CountRule | SizeRule | DistanceRule


def _strongest(objects: Objects, among: np.ndarray, rank: int) -> float:
    """The strength of the object of this rank, from 1, or 0 if there are fewer."""
    strengths = np.sort(objects.strengths[among])[::-1]
    return float(strengths[rank - 1]) if len(strengths) >= rank else 0


def _range(least: float | None, most: float | None) -> str:
    if most is None:
        return f"at least {least:.10g}"
    if least == most:
        return f"{most:.10g}" if most else "none"
    return f"{least:.10g} to {most:.10g}" if least else f"at most {most:.10g}"
