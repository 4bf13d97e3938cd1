"""A verdict for each piece, which passes only if it was seen, looks like a good one and keeps every rule."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from partsight._utils.text import listed
from partsight.detections import Detections
from partsight.errors import ImageError, PartsightError, RulesError
from partsight.evaluation.tradeoff import at_limit
from partsight.geometry.calibration import Calibration
from partsight.geometry.references import ReferenceSource
from partsight.images import ImageSource
from partsight.inspection.checks import one_piece, piece_size, way_round
from partsight.inspection.objects import Objects
from partsight.inspection.observation import Observation, Unknown
from partsight.inspection.observer import Observer
from partsight.inspection.record import Cause
from partsight.inspection.rule_set import RuleSet, design_of
from partsight.inspection.rules import WEAKEST
from partsight.inspection.rules_file import read_rules
from partsight.inspection.suitability import faults_of, suited, unfindable_classes, unfit
from partsight.inspection.verdict import Inspection
from partsight.inspection.visibility import as_far_as_seen
from partsight.odds import scaled
from partsight.runtime.anomaly_map import ANOMALY, AT_LIMIT
from partsight.runtime.detector import Detector, Device, load
from partsight.sources.frame import Frame, Origin, ReadError


@dataclass(frozen=True)
class Inspector:
    detector: Detector
    rule_set: RuleSet
    observer: Observer
    calibration: Calibration | None = None

    @classmethod
    def of(cls, detector: Detector, rules: RuleSet, calibration: Calibration | None = None) -> Self:
        """`rules` are already `suited` to the model."""
        return cls(detector, rules, Observer(detector, rules, calibration), calibration)

    @property
    def model_sha256(self) -> str:
        return self.detector.sha256

    @property
    def rules_sha256(self) -> str | None:
        return self.rule_set.sha256

    @property
    def tools(self) -> list[str]:
        """Those that run on every piece."""
        finders = ["locator"] * bool(self.detector.locator) + ["piece finder"] * bool(
            self.observer.piece_limits
        )
        return ["frame check", *finders, *self.observer.tools]

    @property
    def value_names(self) -> list[str]:
        return list(self.rule_set.value_names.values())

    @cached_property
    def unruled_classes(self) -> list[str]:
        """The labelled classes that no rule names."""
        ruled = {name for rule in self.rule_set.object_rules for name in rule.label}
        labelled = self.detector.classes if self.detector.card.has_classes else ()
        return [name for name in labelled if name not in ruled]

    @cached_property
    def counted_classes(self) -> list[str]:
        """Those that can fail a piece. `anomaly` is one, if anomalies are looked for."""
        ruled = [name for rule in self.rule_set.object_rules for name in rule.label]
        every = dict.fromkeys([*self.detector.classes, ANOMALY])
        return [name for name in every if name in ruled or name in self.rule_set.forbidden]

    @cached_property
    def limited_classes(self) -> list[str]:
        """Those that the rules' `limit` moves. A lower threshold for a part would count false ones."""
        defects = [name for name in self.counted_classes if name not in self.rule_set.parts]
        return defects or self.counted_classes

    @cached_property
    def thresholds(self) -> dict[str, float]:
        """Those in use, for each class that can be found."""
        names = dict.fromkeys([*self.detector.classes, *self.counted_classes])
        own = {name: self.detector.thresholds.get(name, AT_LIMIT) for name in names}
        return own | at_limit({name: own[name] for name in self.limited_classes}, self.rule_set.limit)

    def with_limit(self, limit: float) -> Self:
        """As if the rules had this `limit`."""
        return replace(self, rule_set=replace(self.rule_set, limit=limit))

    def in_words(self) -> Iterator[str]:
        """What is checked, and what is not, for the start of a run."""
        yield f"Each piece goes through: {', '.join(self.tools)}."
        if len(self.observer.blanks.ignores) < len(self.detector.card.ignored):
            yield "These rules do not ignore an area that training did, so it may fail good pieces."
        if forbidden := [name for name in self.unruled_classes if name in self.rule_set.forbidden]:
            yield f"No rule names {listed(forbidden)}, so any of those fails a piece, unless you add one."
        if allowed := [name for name in self.unruled_classes if name not in forbidden]:
            yield f"No rule counts {listed(allowed)}, so a piece passes with any number of those."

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
            return self.refuse(frame.error, Cause.FROZEN if frame.frozen else Cause.UNREADABLE, frame.origin)
        return replace(self.inspect(frame.rgb), origin=frame.origin)

    def observe(self, rgb: np.ndarray, *, min_score: float = 1) -> Observation:
        """The slow half of `inspect`. It keeps boxes down to `min_score`, for `judge` at lower thresholds."""
        weakest = scaled(min(self.thresholds.values()), self._weakest)
        return self.observer(rgb, min(min_score, float(weakest)))

    def judge(self, observation: Observation, thresholds: Mapping[str, float] | None = None) -> Inspection:
        """The quick half. `thresholds` take the place of those in use, for the classes that they name."""
        least = self.thresholds | dict(thresholds or {})
        return _agreed([self._judge(each, least) for each in [observation, *observation.alternatives]])

    def allows(self, labelled: Detections, observation: Observation | None = None) -> bool:
        """Whether these objects keep every rule: the true verdict, if they are a photograph's labels.

        Regions follow the piece as `observation` found it.
        """
        objects = Objects.of(labelled, observation.fit if observation else None, self.calibration)
        return all(check.holds for check in self.rule_set.apply(objects)[1])

    def refuse(self, reason: str, cause: Cause = Cause.ERROR, origin: Origin | None = None) -> Inspection:
        return Inspection(
            verdict="uninspected",
            reasons=(reason,),
            cause=cause,
            origin=origin,
            model_sha256=self.model_sha256,
            rules_sha256=self.rules_sha256,
            engine=self.detector.engine,
            calibration=self.calibration,
        )

    def _judge(self, seen: Observation, thresholds: Mapping[str, float]) -> Inspection:
        """In one pose. Of a usable frame, a broken check fails the piece and an unknown one holds it back."""
        limits = dict.fromkeys(self.limited_classes, self.rule_set.limit)
        every = Objects.of(
            seen.detections.against(thresholds), seen.fit, self.calibration, limits, seen.gross
        )
        shown = replace(
            self.refuse(""),
            size=seen.size,
            fit=seen.fit,
            detections=every.found[every.reported],
            heat=None if seen.heat is None else seen.heat / limits.get(ANOMALY, 1),
            tools=tuple(self.tools),
            notes=seen.notes,
        )
        if seen.unusable:
            return replace(shown, tools=()).withheld(seen.unusable)

        # Out of distribution, anomalies are everywhere, so only the labelled objects can fail the piece.
        weighed = (every.strengths >= self._weakest) & ~(
            every.named(ANOMALY) & bool(seen.out_of_distribution)
        )
        objects, checks = self.rule_set.apply(every[weighed], seen.cell)
        # How the piece lies comes first, since it explains the rest.
        checks = one_piece(seen.beside) + way_round(seen.turn) + checks + piece_size(seen.placement)
        checks = [as_far_as_seen(check, objects, seen, self.detector.card.familiar) for check in checks]
        design = design_of(seen.fit)
        broken = [check for check in checks if check.broken]
        unknowns = [
            *(check.unknown for check in checks),
            *seen.unknowns,
            unfit(self._unfindable, self.rule_set, design),
        ]
        if not broken and (unknown := next(filter(None, unknowns), None)):
            return shown.withheld(unknown)

        known, names = [check for check in checks if not check.unknown], self.rule_set.value_names
        culprits = np.zeros(len(objects.found), bool)
        for check in broken:
            culprits |= check.culprits
        return replace(
            shown,
            verdict="fail" if broken else "pass",
            reasons=(*map(str, broken or checks), *seen.out_of_distribution),
            cause=broken[0].cause if broken else Cause.NONE,
            score=max(check.score for check in known),
            values={names[check.cause]: check.value for check in known if check.cause in names},
            detections=objects.found[objects.reported],
            culprits=culprits[objects.reported],
            checks=tuple(known),
            ignores=tuple(each for each in self.rule_set.ignores if each.is_for(design)),
        )

    @cached_property
    def _weakest(self) -> float:
        """The least strength of a box that bears on a score, under the strictest rule."""
        own = [rule.limit for rule in self.rule_set.object_rules if rule.limit]
        return WEAKEST * min([1, *own, *(limit / self.rule_set.limit for limit in own)])

    @cached_property
    def _unfindable(self) -> dict[str, str]:
        return unfindable_classes(self.detector.card, self.thresholds)


def _agreed(inspections: Sequence[Inspection]) -> Inspection:
    """One verdict from those in each pose, of which the first fits best."""
    best, ways = inspections[0], f"It fits in {len(inspections)} ways"
    if len(by_verdict := {each.verdict: each for each in reversed(inspections)}) > 1:
        poses = "; ".join(
            f"{each.verdict} as {each.reference} at {round(each.pose.degrees)} degrees"
            for each in by_verdict.values()
            if each.pose
        )
        return best.withheld(Unknown(f"{ways}, with different verdicts: {poses}.", Cause.AMBIGUOUS))
    if best.verdict == "fail" and len({tuple(each.causes) for each in inspections}) > 1:
        # The piece is faulty, but a rule is only named if it is broken in every pose.
        shared = set.intersection(*(set(each.causes) for each in inspections))
        checks = tuple(check for check in best.checks if check.broken and check.title in shared)
        reasons = (*map(str, checks), f"{ways} and fails in each, but not by the same rules.")
        return replace(
            best, reasons=reasons, checks=checks, cause=checks[0].cause if checks else Cause.AMBIGUOUS
        )
    return max(inspections, key=lambda each: each.score or 0) if best.passed else best


def load_inspector(
    model: str | os.PathLike[str],
    rules: str | os.PathLike[str] | None = None,
    *,
    reference: ReferenceSource | None = None,
    calibration: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    device: Device | None = None,
) -> Inspector:
    """Open a model folder and a rules file. Without rules, no defect and no anomaly is allowed.

    `reference` is a photograph of a good piece, or a folder with one for each design, in place of those that
    the model stores. `calibration` is a file from `calibrate`.
    """
    detector = load(model, threads=threads, device=device, reference=reference)
    if rules is None and not detector.card.knows_roles:
        raise RulesError(
            f"{model} finds {listed(detector.classes)}, and does not know which of those a good piece has. "
            "Give --rules FILE, or train it with --part and --defect."
        )
    given = RuleSet() if rules is None else read_rules(Path(rules))
    if faults := list(faults_of(given, detector, calibration is not None)):
        raise RulesError("\n".join(f"{rules}: {fault}." for fault in faults))
    scale = None if calibration is None else Calibration.load(Path(calibration))
    return Inspector.of(detector, suited(given, detector), scale)
