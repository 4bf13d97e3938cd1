"""From a photograph to an observation: locate the piece, run every tool, and check the frame."""

from dataclasses import replace

import numpy as np

from partsight.detections import Detections
from partsight.geometry.calibration import Calibration
from partsight.geometry.fit import Fit
from partsight.geometry.homography import size_of
from partsight.geometry.locator import second_piece
from partsight.inspection.false_parts import FalseParts
from partsight.inspection.observation import Observation, Unknown
from partsight.inspection.record import Cause
from partsight.inspection.rule_set import RuleSet
from partsight.inspection.visibility import placement_of, unseen_piece
from partsight.odds import odds, scaled
from partsight.runtime.anomaly_map import ANOMALY, AT_LIMIT, AnomalyMap
from partsight.runtime.anomaly_memory import blanked
from partsight.runtime.detector import Detector
from partsight.runtime.references import NO_MATCH
from partsight.runtime.tools import DETECTOR, MEMORY
from partsight.runtime.tools.quality import FrameCheck
from partsight.runtime.tools.view import Findings, View

LEAST_CELLS = 40  # along the frame, as far as the slack around an anomaly goes


class Observer:
    """Everything is opened here, so that a damaged folder is refused before the first piece."""

    def __init__(self, detector: Detector, rules: RuleSet, calibration: Calibration | None) -> None:
        self.detector, self.rules, self.calibration = detector, rules, calibration
        self.frame_check = FrameCheck(detector.card, detector.read_part, detector.threads)
        self.tools = {
            name: tool for name, tool in detector.toolbox.tools.items() if rules.anomalies or name == DETECTOR
        }
        self.false_parts, self.blanks = (
            FalseParts(detector, rules),
            rules.of_those_ignored(detector.card.ignored),
        )
        self.memory = detector.card.anomalies if MEMORY in self.tools else None
        self.piece_limits = self.memory.piece if self.memory else None

    def __call__(self, rgb: np.ndarray, min_score: float) -> Observation:
        locator = self.detector.locator
        fits: list[Fit | None] = [*locator.locate(rgb)] if locator else [None]
        if not fits:
            return Observation(
                Detections.empty(self.detector.classes), size_of(rgb), Unknown(NO_MATCH, Cause.NO_MATCH)
            )
        views = [
            self.detector.toolbox.view(rgb, fit, min_score, self.blanks.ignored_for_anomalies(fit))
            for fit in fits
        ]
        findings = [{name: tool(views[0]) for name, tool in self.tools.items()}]
        for view in views[1:]:  # only a network that reads the reference sees another pose differently
            same = () if self.detector.card.is_paired else (DETECTOR,)
            findings.append(
                {name: findings[0][name] if name in same else tool(view) for name, tool in self.tools.items()}
            )
        beside = self._second_piece(rgb, fits[0]) if fits[0] else 0
        best, *others = (
            self._observe(*pair, min_score, beside) for pair in zip(views, findings, strict=True)
        )
        return replace(best, alternatives=tuple(others))

    def _second_piece(self, rgb: np.ndarray, fit: Fit) -> float:
        """How much of one is in view. Nothing else judges what lies beyond the reference."""
        ignored = self.rules.ignored_for_anomalies(fit)
        second = second_piece(fit, lambda outline: blanked(rgb, [outline, *ignored]))
        return second.share_in_view() if second else 0

    def _observe(
        self, view: View, findings: dict[str, Findings], min_score: float, beside: float
    ) -> Observation:
        found = findings.get(DETECTOR, Findings()).objects or Detections.empty(self.detector.classes)
        ignored = self.rules.ignored_for_anomalies(view.fit)
        maps = {name: each.anomalies.without(ignored) for name, each in findings.items() if each.anomalies}
        anomalies = AnomalyMap.hottest([*maps.values()]) if maps else None
        memory = findings.get(MEMORY, Findings())
        unusable, reasons = self._quality(view, anomalies, is_empty=memory.is_empty)
        unusable = unusable or unseen_piece(memory, self.piece_limits)
        reasons += [each.out_of_distribution for each in findings.values() if each.out_of_distribution]
        if memory.piece:
            beside = max(beside, AnomalyMap(memory.piece.strays, view.size).without(ignored).peak)
        observation = Observation(
            found,
            view.size,
            unusable,
            tuple(Unknown(reason, Cause.STRANGE_FRAME) for reason in reasons[:1]),
            fit=view.fit,
            placement=placement_of(view, moved=any(each.moved for each in findings.values())),
            turn=None if view.fit else self._turn(memory),  # a reference says that the piece may turn
            beside=beside,
            notes=tuple(each.note for each in findings.values() if each.note),
        )
        if unusable or anomalies is None:  # what is unlike a good piece there is the frame's fault
            return observation
        unknowns = (*observation.unknowns, *self.false_parts.mark(view, found, maps, anomalies))
        found = _joined(found, self._boxes_of(anomalies, min_score))
        return replace(
            observation,
            detections=found,
            unknowns=unknowns,
            heat=anomalies.heat,
            ignored=np.reshape(
                [(each.min(axis=0), each.max(axis=0)) for each in ignored if len(each)], (-1, 4)
            ),
            gross=maps[MEMORY].peaks_in(found.boxes) >= self.memory.gross if self.memory else None,
            # A coarse map's slack must not let one allowed object excuse a card that hides several.
            cell=min(max(float(each.cell.max()) for each in maps.values()), max(view.size) / LEAST_CELLS),
        )

    def _turn(self, memory: Findings) -> tuple[float, float] | None:
        limits = self.piece_limits
        if not (memory.piece and limits and limits.turn):
            return None
        return memory.piece.turn_from(limits.degrees), limits.turn

    def _quality(
        self, view: View, anomalies: AnomalyMap | None, *, is_empty: bool
    ) -> tuple[Unknown | None, list[str]]:
        """Why the frame is unusable, or else why it is a sound picture of something else."""
        if self.calibration and (reason := self.calibration.refusal(view.size)):
            return Unknown(f"It cannot be measured: {reason}.", Cause.WRONG_SIZE), []
        if reason := self.frame_check.wrong_size(view):
            return Unknown(reason, Cause.WRONG_SIZE), []
        flaw = self.frame_check.flaw(view, anomalies)
        # An empty belt has no edges or colour, and the camera is not to blame for that.
        if flaw and flaw.unusable and (flaw.of_exposure or not is_empty):
            return Unknown(flaw.reason, Cause.STRANGE_FRAME), []
        return None, [flaw.reason] if flaw else []

    def _boxes_of(self, anomalies: AnomalyMap, min_score: float) -> Detections:
        """A box reaches as far as the strictest limit on anomalies is exceeded."""
        own = float(odds(self.detector.thresholds.get(ANOMALY, AT_LIMIT)))
        limits = [rule.limit for rule in self.rules.object_rules if rule.limit and ANOMALY in rule.label]
        level = min(1, self.rules.limit, *limits)
        # The threshold of a labelled class of that name must not move the map's limit.
        factor = level * (own if self.detector.card.has_classes and ANOMALY in self.detector.classes else 1)
        if factor == level == 1:
            return anomalies.detections(min_score)
        found = replace(anomalies, heat=anomalies.heat / level).detections(
            float(scaled(min_score, 1 / factor))
        )
        return replace(found, scores=scaled(found.scores, factor))


def _joined(found: Detections, anomalies: Detections) -> Detections:
    classes = tuple(dict.fromkeys((*found.classes, ANOMALY)))
    both = Detections(
        np.concatenate([found.boxes, anomalies.boxes]),
        np.concatenate([found.scores, anomalies.scores]),
        np.concatenate([found.labels, np.full(len(anomalies), classes.index(ANOMALY))]),
        classes,
    )
    return both[np.argsort(-both.scores, kind="stable")]
