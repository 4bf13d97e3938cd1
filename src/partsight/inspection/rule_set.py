"""All the rules of a job, and how anomalies and labelled objects bear on each other under them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from partsight.boxes import areas, centres, intersections, sides
from partsight.geometry.fit import Fit
from partsight.inspection.objects import Objects, in_photograph
from partsight.inspection.rules import Check, CountRule, DistanceRule, Ignore, Rule, SizeRule
from partsight.runtime.anomaly_map import ANOMALY

NO_ANOMALY = CountRule(label=[ANOMALY], max=0)
LEAST_IN_FRAME = 0.5  # of a region, which may be drawn generously past the edge of a fixed view
LEAST_IN_VIEW = 0.95  # of what a rule covers on a located piece
LEAST_AROUND_PARTS = 0.75  # if it asks for parts, whose own places must be in view as well
MOST_EXPLAINED = 3  # heat
BLUR_CELLS = 4  # by which an anomaly's box may be longer than the object that raised it


@dataclass(frozen=True)
class RuleSet:
    rules: tuple[Rule, ...] = ()  # numbered from 1
    ignores: tuple[Ignore, ...] = ()
    anomalies: bool = True  # whether they are looked for
    sha256: str | None = None  # of the file

    @property
    def object_rules(self) -> list[CountRule | SizeRule]:
        return [rule for rule in self.rules if not isinstance(rule, DistanceRule)]

    def numbered(self, design: str | None) -> dict[int, Rule]:
        """The rules for one design."""
        return {number: rule for number, rule in enumerate(self.rules, start=1) if rule.is_for(design)}

    def number_of(self, rule: Rule) -> int:
        return 0 if rule is NO_ANOMALY else self.rules.index(rule) + 1

    def ignored_for_anomalies(self, fit: Fit | None) -> list[np.ndarray]:
        """Outlines in the photograph. They are cut out of the map itself, before it gives boxes."""
        return [
            in_photograph(ignore.region, fit)
            for ignore in self.ignores
            if ignore.is_for(design_of(fit)) and ANOMALY in (ignore.label or [ANOMALY])
        ]

    def out_of_frame(self, size: tuple[int, int]) -> str | None:
        """Why a frame of this size cannot show that the rules hold, if it cannot."""
        for number, rule in self._with_objects(None).items():
            if rule.region and (share := rule.region.share_within(size)) < LEAST_IN_FRAME:
                frame = f"this frame of {size[0]}x{size[1]}"
                return f"Only {int(100 * share)}% of the region of rule {number} lies in {frame}."
        return None

    def out_of_view(self, fit: Fit, least_of_piece: float) -> str | None:
        """The same for a located piece. A rule goes by number, since a reason names only broken ones."""
        for number, rule in (self._with_objects(design_of(fit)) or {0: NO_ANOMALY}).items():
            if rule.region:
                what, least = f"the region of rule {number}", LEAST_IN_VIEW
                share = fit.share_in_view(rule.region.within(fit.reference.size))
            else:
                what, least, share = "the piece", least_of_piece, fit.share_in_view()
            if share < (min(least, LEAST_AROUND_PARTS) if rule.requires else least):
                return f"Only {int(100 * share)}% of {what} is in view."
        return None

    def cut_off(self, checks: Mapping[int, Check], size: tuple[int, int]) -> str | None:
        """An object that runs off the frame may be of any length, so it shows nothing of its size."""
        for number, check in checks.items():
            if isinstance(check.rule, SizeRule):
                boxes = check.objects.boxes[[name != ANOMALY for name in check.objects.names]]
                if ((boxes[:, :2] <= 0) | (boxes[:, 2:] >= size)).any():
                    return f"An object that rule {number} measures is cut off by the frame's edge."
        return None

    def required(self, objects: Objects) -> np.ndarray:
        """A mask of the labelled objects that some rule asks for: the piece's parts."""
        return self._covered(objects, requires=True)

    def apply(self, objects: Objects, cell: float = 0) -> tuple[Objects, dict[int, Check]]:
        """The objects that count, and each rule's check by its number. Number 0 is that against any anomaly.

        `cell` is how coarse the boxes of anomalies are.
        """
        objects = objects[~self._ignored(objects)]
        if objects.named(ANOMALY).any():
            blemishes = self._covered(objects, requires=False) & ~self.required(objects) & objects.reported
            objects = objects[~_explained(objects, blemishes, cell)]
        checks = self._checks(objects, cell)
        if (anomalies := objects.named(ANOMALY) & objects.reported).any():
            culprits = np.any([check.culprits for check in checks.values()], axis=0)
            ruled = np.any([rule.covers(objects) for rule in self._on_anomalies(objects)], axis=0)
            # A part too many must stay counted, and one that is an anomaly of an allowed size must not.
            parts = self.required(objects) & ~culprits
            if (impostors := _impostors(objects, parts, anomalies & (culprits | ruled))).any():
                objects = objects[~impostors]
                checks = self._checks(objects, cell)
        return objects, checks

    def _checks(self, objects: Objects, cell: float) -> dict[int, Check]:
        design = design_of(objects.fit)
        checks = {number: rule.check(objects) for number, rule in self.numbered(design).items()}
        own = self._on_anomalies(objects)
        # A rule that allows some anomalies in a region says nothing of the rest of the piece. One that
        # allows none there would be idle, unless it means that the rest does not matter.
        if self.anomalies and all(rule.region and not rule.allows_none for rule in own):
            anomalies, slack = objects.named(ANOMALY), BLUR_CELLS * cell / 2
            regions = [rule.region for rule in own if rule.region]
            ruled = np.any([objects.confined_to(region, anomalies, slack) for region in regions], axis=0)
            checks[0] = NO_ANOMALY.check(replace(objects, strengths=np.where(ruled, 0, objects.strengths)))
        return checks

    def _on_anomalies(self, objects: Objects) -> list[CountRule | SizeRule]:
        return [rule for rule in self._with_objects(design_of(objects.fit)).values() if ANOMALY in rule.label]

    def _with_objects(self, design: str | None) -> dict[int, CountRule | SizeRule]:
        return {n: rule for n, rule in self.numbered(design).items() if not isinstance(rule, DistanceRule)}

    def _ignored(self, objects: Objects) -> np.ndarray:
        ignored = np.zeros(len(objects.found), bool)
        for ignore in self.ignores:
            if ignore.is_for(design_of(objects.fit)):
                named = objects.named(*(ignore.label or objects.found.classes)) & ~objects.named(ANOMALY)
                ignored |= objects.inside(ignore.region, named)
        return ignored

    def _covered(self, objects: Objects, *, requires: bool) -> np.ndarray:
        rules = self._with_objects(design_of(objects.fit)).values()
        covered = np.any([rule.covers(objects) for rule in rules if rule.requires == requires], axis=0)
        return covered & ~objects.named(ANOMALY)


def design_of(fit: Fit | None) -> str | None:
    return fit.reference.name if fit else None


def _explained(objects: Objects, blemishes: np.ndarray, cell: float) -> np.ndarray:
    """The anomalies that are no more than a labelled blemish, on which its own rule decides."""
    anomalies = objects.named(ANOMALY)
    found, known = objects.found.boxes[anomalies], objects.found.boxes[blemishes]
    offsets = abs(centres(found)[:, None] - centres(known))
    reach = offsets + sides(found)[:, None] / 2
    explained = np.zeros_like(anomalies)
    within = (reach <= (sides(known) + BLUR_CELLS * cell) / 2).all(axis=2)
    # A much smaller one is a flaw on that object, such as a stain on a nut whose size is limited.
    explained[anomalies] = (within & (intersections(found, known) >= 0.25 * areas(known))).any(axis=1)
    # The training images held such objects, so what is this unlike them is none, whatever its label.
    return explained if objects.fit else explained & (objects.strengths < MOST_EXPLAINED)


def _impostors(objects: Objects, required: np.ndarray, anomalies: np.ndarray) -> np.ndarray:
    """The required objects that are themselves an anomaly, such as an empty hole taken for a screw."""
    parts, odd = objects.found.boxes[required], objects.found.boxes[anomalies]
    shared = intersections(parts, odd)
    # A wide anomaly, such as a cover, says nothing of one part under it. A narrow one is a flaw on the part.
    centred = (abs(centres(parts)[:, None] - centres(odd)) <= sides(parts)[:, None] / 2).all(axis=2)
    its_own = (shared >= 0.1 * areas(odd)) | (centred & (shared >= 0.04 * areas(odd)))
    impostors = np.zeros_like(required)
    impostors[required] = (its_own & (shared >= 0.25 * areas(parts)[:, None])).any(axis=1)
    return impostors
