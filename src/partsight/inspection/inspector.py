"""A verdict for each piece, which passes only if it was seen, looks like a good one and keeps every rule."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from partsight._utils.odds import odds
from partsight._utils.text import listed
from partsight.detections import Detections
from partsight.errors import ImageError, PartsightError, RulesError
from partsight.geometry.calibration import Calibration
from partsight.geometry.references import ReferenceSource
from partsight.images import ImageSource
from partsight.inspection.comparing import Comparison
from partsight.inspection.objects import Objects, strengths_of
from partsight.inspection.observation import Doubt, Observation
from partsight.inspection.observing import against_training
from partsight.inspection.record import Cause
from partsight.inspection.rule_set import RuleSet, design_of
from partsight.inspection.rules import WEAKEST, CountRule, SizeRule
from partsight.inspection.rules_file import read_rules
from partsight.inspection.suitability import faults_of, unfindable_classes
from partsight.inspection.verdict import Inspection
from partsight.runtime.anomaly_map import ANOMALY, AT_LIMIT
from partsight.runtime.detector import Detector, Device, load
from partsight.sources.frame import Frame, Origin, ReadError


@dataclass(frozen=True)
class Inspector:
    detector: Detector
    rule_set: RuleSet
    comparison: Comparison | None = None
    calibration: Calibration | None = None

    @property
    def rules(self) -> list[CountRule | SizeRule]:
        """Those on classes of objects."""
        return self.rule_set.object_rules

    @property
    def model_sha256(self) -> str:
        return self.detector.sha256

    @property
    def rules_sha256(self) -> str | None:
        return self.rule_set.sha256

    @property
    def thresholds(self) -> dict[str, float]:
        """For each class that can be found. `anomaly` is one, if anomalies are looked for."""
        own = {name: self.detector.thresholds[name] for name in self.detector.classes}
        limit = self.detector.thresholds.get(ANOMALY, AT_LIMIT)
        return own | {ANOMALY: limit} if self.rule_set.anomalies else own

    @property
    def unruled_classes(self) -> list[str]:
        """Those that the model finds but no rule limits."""
        ruled = {name for rule in self.rules for name in rule.label}
        ruled |= {ANOMALY} if self.rule_set.anomalies else set()
        return [name for name in self.detector.classes if name not in ruled]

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
        weakest = WEAKEST * odds(np.array(min(self.thresholds.values())))
        least = min(min_score, float(weakest / (1 + weakest)))
        if self.comparison:
            observation = self.comparison.observe(rgb, least)
        else:
            observation = against_training(rgb, self.detector, self.rule_set, least)
        if self.calibration and (reason := self.calibration.refusal((rgb.shape[1], rgb.shape[0]))):
            doubt = Doubt(f"It cannot be measured: {reason}.", Cause.WRONG_SIZE)
            return replace(observation, doubt=doubt, rivals=())
        return observation

    def judge(self, observation: Observation, thresholds: Mapping[str, float] | None = None) -> Inspection:
        """The quick half. `thresholds` take the place of the model's, for the classes that they name."""
        least = self.thresholds | dict(thresholds or {})
        return self._agreed([self._judge(each, least) for each in [observation, *observation.rivals]])

    def allows(self, labelled: Detections, observation: Observation | None = None) -> bool:
        """Whether these objects keep every rule: the true verdict, if they are a photograph's labels.

        Regions follow the piece as `observation` found it.
        """
        objects = Objects.of(labelled, None, observation.fit if observation else None, self.calibration)
        return all(check.holds for check in self.rule_set.apply(objects)[1].values())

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
        """Under one fit."""
        strengths = strengths_of(seen.detections, thresholds)
        objects = Objects.of(seen.detections, strengths, seen.fit, self.calibration)[strengths >= WEAKEST]
        shown = replace(self.refuse(""), size=seen.size, fit=seen.fit)
        if seen.doubt:  # what is unlike a good piece here is the frame's fault, so it is not shown
            found = objects.found[objects.reported & ~objects.named(ANOMALY)]
            return replace(shown.withheld(seen.doubt), detections=found)

        # In a strange frame anomalies are everywhere, so only the labelled objects can fail the piece.
        weighed = objects[~objects.named(ANOMALY)] if seen.strange else objects
        weighed, checks = self.rule_set.apply(weighed, seen.cell)
        broken = {number: check for number, check in checks.items() if not check.holds}
        culprits = np.any([check.culprits for check in checks.values()], axis=0)
        inspection = replace(
            shown,
            verdict="fail" if broken else "pass",
            reasons=tuple(map(str, (broken or checks).values())),
            cause=(next(iter(broken)) or Cause.ANOMALY) if broken else Cause.NONE,
            score=max(check.score for check in checks.values()),
            detections=weighed.found[weighed.reported],
            culprits=culprits[weighed.reported],
            checks=tuple(checks.values()),
            ignores=tuple(each for each in self.rule_set.ignores if each.is_for(design_of(seen.fit))),
            heat=seen.heat,
        )
        if broken:
            return replace(inspection, reasons=(*inspection.reasons, *filter(None, [seen.strange])))
        if seen.strange:
            withheld = inspection.withheld(Doubt(seen.strange, Cause.STRANGE_FRAME))
            return replace(withheld, detections=objects.found[objects.reported])
        if seen.size and (reason := self.rule_set.cut_off(checks, seen.size)):
            return inspection.withheld(Doubt(reason, Cause.OUT_OF_VIEW))
        if reason := self._unfit(design_of(seen.fit)):
            return inspection.withheld(Doubt(reason, Cause.UNFIT_MODEL))
        return inspection

    def _agreed(self, inspections: Sequence[Inspection]) -> Inspection:
        """One verdict from those under each fit, of which the first is the best."""
        best, ways = inspections[0], f"It fits in {len(inspections)} ways"
        if len(by_verdict := {each.verdict: each for each in reversed(inspections)}) > 1:
            fits = "; ".join(
                f"{each.verdict} as {each.reference} at {round(each.pose.degrees)} degrees"
                for each in by_verdict.values()
                if each.pose
            )
            return best.withheld(Doubt(f"{ways}, with different verdicts: {fits}.", Cause.AMBIGUOUS))
        if best.verdict == "fail" and len({tuple(each.causes) for each in inspections}) > 1:
            # The piece is faulty, but a rule is only named if it is broken under every fit.
            shared = set.intersection(*(set(each.causes) for each in inspections))
            checks = tuple(check for check in best.checks if not check.holds and check.rule.title in shared)
            unsure = f"{ways} and fails in each, but not by the same rules."
            numbers = [self.rule_set.number_of(check.rule) or Cause.ANOMALY for check in checks]
            cause = next(iter(numbers), Cause.AMBIGUOUS)
            return replace(best, reasons=(*map(str, checks), unsure), checks=checks, cause=cause)
        return max(inspections, key=lambda each: each.score or 0) if best.passed else best

    def _unfit(self, design: str | None) -> str | None:
        """Why finding nothing forbidden proves nothing with this model, if it does not."""
        forbidden = {
            name for rule in self.rules if rule.forbids and rule.is_for(design) for name in rule.label
        }
        forbidden |= {ANOMALY} if self.rule_set.anomalies else set()  # which may be a label too
        blind = [f"{name!r} ({found})" for name, found in self._unfindable.items() if name in forbidden]
        if not blind:
            return None
        return (
            "The model cannot find what the rules forbid. In validation it found too few of "
            f"{', '.join(blind)}. Train it for longer, or on more examples."
        )

    @cached_property
    def _unfindable(self) -> dict[str, str]:
        return unfindable_classes(self.detector.card)


def load_inspector(
    model: str | os.PathLike[str],
    rules: str | os.PathLike[str] | None = None,
    *,
    reference: ReferenceSource | None = None,
    calibration: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    device: Device | None = None,
) -> Inspector:
    """Open a model folder and a rules file, which a model without classes can do without.

    `reference` is a photograph of a good piece, or a folder with one for each design, in place of those that
    the model stores. `calibration` is a file from `calibrate`.
    """
    detector = load(model, threads=threads, device=device, reference=reference)
    detector.open_checks()
    card, locator = detector.card, detector.locator
    references = locator.references if locator else ()
    if rules is None and card.has_classes:
        raise RulesError(
            f"{model} finds {listed(card.classes)}, and only rules can say how many of those a good piece "
            "has. Give --rules FILE."
        )
    rule_set = RuleSet() if rules is None else read_rules(Path(rules))
    knows_anomalies = bool(references) or detector.knows_anomalies
    classes = list(dict.fromkeys([*card.classes, *[ANOMALY] * (knows_anomalies and rule_set.anomalies)]))
    if faults := list(faults_of(rule_set, card, classes, references, calibration is not None)):
        raise RulesError("\n".join(f"{rules}: {fault}." for fault in faults))
    rule_set = replace(rule_set, anomalies=knows_anomalies and rule_set.anomalies)
    return Inspector(
        detector,
        rule_set,
        Comparison(detector, rule_set, locator) if locator else None,
        None if calibration is None else Calibration.load(Path(calibration)),
    )
