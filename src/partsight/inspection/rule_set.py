"""The rules of a job, the checks that they imply, and how anomalies and objects bear on each other."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from partsight.boxes import areas, centres, intersections, sides
from partsight.geometry.fit import Fit
from partsight.inspection.checks import Check
from partsight.inspection.objects import Objects, in_photograph
from partsight.inspection.record import Cause
from partsight.inspection.regions import Region
from partsight.inspection.rules import CountRule, DistanceRule, Ignore, Rule, SizeRule
from partsight.runtime.anomaly_map import ANOMALY
from partsight.runtime.card import IgnoredArea

BLUR_CELLS = 4  # by which an anomaly's box may be longer than the object that raised it


@dataclass(frozen=True)
class RuleSet:
    rules: tuple[Rule, ...] = ()  # numbered from 1
    ignores: tuple[Ignore, ...] = ()
    anomalies: bool = True  # whether they are looked for
    limit: float = 1.0  # a factor on the limits of defects and anomalies
    sha256: str | None = None  # of the file
    # From the model's roles:
    defects: tuple[str, ...] = ()  # the labelled classes that may look like an anomaly
    forbidden: tuple[str, ...] = ()  # the classes of which no object is allowed, unless a rule covers it

    @cached_property
    def object_rules(self) -> list[CountRule | SizeRule]:
        return [rule for rule in self.rules if not isinstance(rule, DistanceRule)]

    @cached_property
    def parts(self) -> set[str]:
        """The classes that some rule asks for, whatever their role in the model."""
        return {name for rule in self.object_rules if rule.requires for name in rule.label} - {ANOMALY}

    @cached_property
    def value_names(self) -> dict[int, str]:
        """By each rule's number: its title, with the number if another rule has that title too."""
        titles = Counter(rule.title for rule in self.rules)
        numbered = enumerate((rule.title for rule in self.rules), start=1)
        return {
            number: title if titles[title] == 1 else f"{title} (rule {number})" for number, title in numbered
        }

    def numbered(self, design: str | None) -> dict[int, Rule]:
        """The rules for one design."""
        return {number: rule for number, rule in enumerate(self.rules, start=1) if rule.is_for(design)}

    def ignored_for_anomalies(self, fit: Fit | None) -> list[np.ndarray]:
        """Outlines in the photograph. They are cut out of the map itself, before it gives boxes."""
        return [
            in_photograph(ignore.region, fit)
            for ignore in self.ignores
            if ignore.is_for(design_of(fit)) and ANOMALY in (ignore.label or [ANOMALY])
        ]

    @classmethod
    def ignoring(cls, areas: Iterable[IgnoredArea]) -> Self:
        """No rules, but for these areas."""
        tables = (
            {"region": [*map(list, a.corners)], "reference": a.reference and [*a.reference]} for a in areas
        )
        return cls(ignores=tuple(Ignore.model_validate(table) for table in tables))

    @property
    def ignored_areas(self) -> tuple[IgnoredArea, ...]:
        """Those in which no anomaly counts, as a model's card holds them."""
        whole = (each for each in self.ignores if ANOMALY in (each.label or [ANOMALY]))
        return tuple(
            IgnoredArea(corners=each.region.corners, reference=tuple(each.reference or ()) or None)
            for each in whole
        )

    def of_those_ignored(self, areas: Iterable[IgnoredArea]) -> Self:
        """As `ignoring`, with only the areas that these rules ignore too."""
        own = [(Region(each.corners), each.reference) for each in self.ignored_areas]
        return self.ignoring(
            area
            for area in areas
            if any(
                names in (None, area.reference) and r.contains(np.array(area.corners)).all()
                for r, names in own
            )
        )

    def required(self, objects: Objects) -> np.ndarray:
        """A mask of the labelled objects that some rule asks for: the piece's parts."""
        rules = [rule for rule in self._on_objects(objects) if rule.requires]
        return np.any([rule.covers(objects) for rule in rules], axis=0) & ~objects.named(ANOMALY)

    def apply(self, objects: Objects, cell: float = 0) -> tuple[Objects, list[Check]]:
        """The objects that count, each as strong as it is to its strictest rule, and the checks on them.

        `cell` is how coarse the boxes of anomalies are.
        """
        objects = objects[~self.ignored(objects)]
        strongest = self._strongest(objects)
        if objects.named(ANOMALY).any():
            sure = strongest.reported & objects.under(1).reported  # a stricter limit must excuse no more
            blemishes = self._ruled(objects, cell) & objects.named(*self.defects) & sure
            kept = ~_explained(objects, blemishes, cell)
            objects, strongest = objects[kept], strongest[kept]
        checks = self._checks(objects, cell)
        if (anomalies := objects.named(ANOMALY) & strongest.reported).any():
            # A part too many must stay counted.
            parts = self.required(objects) & ~np.any([check.culprits for check in checks], axis=0)
            if (false := _false_parts(objects, parts, anomalies)).any():
                objects, strongest = objects[~false], strongest[~false]
                checks = self._checks(objects, cell)
        return strongest, checks

    def _checks(self, objects: Objects, cell: float) -> list[Check]:
        """Each rule's, and then one against each forbidden class, wherever no rule covers it."""
        numbered = self.numbered(design_of(objects.fit)).items()
        checks = [replace(rule.check(objects), cause=number) for number, rule in numbered]
        everywhere = {name for rule in self._on_objects(objects) if not rule.region for name in rule.label}
        unruled = objects.with_strengths(np.where(self._ruled(objects, cell), 0, objects.strengths))
        for name in (name for name in self.forbidden if name not in everywhere):
            cause = Cause.ANOMALY if name == ANOMALY else Cause.DEFECT
            checks.append(replace(CountRule(label=[name], max=0).check(unruled), cause=cause))
        return checks

    def _ruled(self, objects: Objects, cell: float) -> np.ndarray:
        """A mask of the objects on which a rule decides. An anomaly must stay in the rule's region."""
        ruled = np.zeros(len(objects.found), bool)
        for rule in self._on_objects(objects):
            covered = rule.covers(objects)
            if rule.region and (anomalies := covered & objects.named(ANOMALY)).any():
                covered = covered & ~anomalies | objects.confined_to(
                    rule.region, anomalies, BLUR_CELLS * cell / 2
                )
            ruled |= covered
        return ruled

    def _strongest(self, objects: Objects) -> Objects:
        rules = self._on_objects(objects)
        if not any(rule.limit for rule in rules):
            return objects
        own = np.max([objects.under(rule.limit).strengths * rule.covers(objects) for rule in rules], axis=0)
        return objects.with_strengths(np.where(own > 0, own, objects.strengths))

    def _on_objects(self, objects: Objects) -> list[CountRule | SizeRule]:
        return [rule for rule in self.object_rules if rule.is_for(design_of(objects.fit))]

    def ignored(self, objects: Objects) -> np.ndarray:
        ignored = np.zeros(len(objects.found), bool)
        for ignore in self.ignores:
            if ignore.is_for(design_of(objects.fit)):
                named = objects.named(*(ignore.label or objects.found.classes)) & ~objects.named(ANOMALY)
                inside = objects.inside(ignore.region, named)
                # A long scratch is not hidden by a small area that its middle happens to lie in.
                ignored |= objects.confined_to(ignore.region, inside, share=0.5) | inside & objects.named(
                    *self.parts
                )
        return ignored


def design_of(fit: Fit | None) -> str | None:
    return fit.reference.name if fit else None


def _explained(objects: Objects, blemishes: np.ndarray, cell: float) -> np.ndarray:
    """The anomalies that are no more than a labelled blemish, on which its own rule decides."""
    anomalies = objects.named(ANOMALY) & ~objects.gross
    found, known = objects.found.boxes[anomalies], objects.found.boxes[blemishes]
    offsets = abs(centres(found)[:, None] - centres(known))
    reach = offsets + sides(found)[:, None] / 2
    explained = np.zeros_like(anomalies)
    within = (reach <= (sides(known) + BLUR_CELLS * cell) / 2).all(axis=2)
    # A much smaller one is another flaw on that place.
    explained[anomalies] = (within & (intersections(found, known) >= 0.25 * areas(known))).any(axis=1)
    return explained


def _false_parts(objects: Objects, required: np.ndarray, anomalies: np.ndarray) -> np.ndarray:
    """The required objects that are themselves an anomaly, such as an empty hole taken for a screw."""
    parts, odd = objects.found.boxes[required], objects.found.boxes[anomalies]
    shared = intersections(parts, odd)
    # A wide anomaly, such as a cover, says nothing of one part under it. A narrow one is a flaw on the part.
    centred = (abs(centres(parts)[:, None] - centres(odd)) <= sides(parts)[:, None] / 2).all(axis=2)
    its_own = (shared >= 0.1 * areas(odd)) | (centred & (shared >= 0.04 * areas(odd)))
    false = np.zeros_like(required)
    false[required] = (its_own & (shared >= 0.25 * areas(parts)[:, None])).any(axis=1)
    return false
