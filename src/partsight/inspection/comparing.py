"""Observing a piece against its reference, which takes the place of the training images."""

from dataclasses import dataclass, field, replace
from itertools import cycle

import numpy as np

from partsight.boxes import areas, centres, clip
from partsight.detections import Detections
from partsight.geometry.difference import Difference
from partsight.geometry.fit import Fit
from partsight.geometry.frame_doubt import frame_doubt
from partsight.geometry.locator import Locator
from partsight.geometry.references import Reference
from partsight.inspection.impostors import DOUBTFUL, cells_of, suspects
from partsight.inspection.objects import Objects, strengths_of
from partsight.inspection.observation import Doubt, Observation
from partsight.inspection.observing import observation_of
from partsight.inspection.record import Cause
from partsight.inspection.rule_set import RuleSet
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.detector import Detector, Examination
from partsight.runtime.frame_check import wrong_size
from partsight.runtime.references import NO_MATCH

LEAST_OF_PART = 0.8  # of its box, that must be in view
MOST_RESCALING = 1.5  # either way, against the reference


@dataclass(frozen=True)
class Comparison:
    detector: Detector
    rules: RuleSet
    locator: Locator
    _parts_by_reference: dict[Reference, Detections] = field(default_factory=dict, repr=False)

    def observe(self, rgb: np.ndarray, min_score: float) -> Observation:
        size, fits = (rgb.shape[1], rgb.shape[0]), self.locator.locate(rgb)
        if not fits:
            return Observation(Detections.empty(self.detector.classes), size, Doubt(NO_MATCH, Cause.NO_MATCH))
        # What a paired detector finds depends on how the reference lies.
        found = [
            self.detector.examine(rgb, min_score=min_score, familiar=False, fit=fit).detections
            for fit in (fits if self.detector.card.is_paired else fits[:1])
        ]
        best, *rivals = (self._under(fit, rgb, own, min_score) for fit, own in zip(fits, cycle(found)))
        return replace(best, rivals=tuple(rivals))

    def _under(self, fit: Fit, rgb: np.ndarray, found: Detections, min_score: float) -> Observation:
        difference = self.detector.difference(rgb, fit) if self.rules.anomalies else None
        anomalies, unsure = self._anomalies(rgb, found, difference) if difference else (None, None)
        flaw = frame_doubt(rgb, fit)
        examined = Examination(found, anomalies, flaw and f"It cannot be judged: {flaw}.")
        observation = observation_of(examined, self.detector.card, fit.photo_size, fit, self.rules, min_score)
        doubt = self._rescaled(fit) or observation.doubt or self._out_of_view(fit, difference) or unsure
        return replace(observation, doubt=doubt)

    def _rescaled(self, fit: Fit) -> Doubt | None:
        """A piece is located at any resolution, but the detector finds objects at the size that it learnt."""
        card, scale = self.detector.card, fit.pose.scale
        if not card.has_classes or 1 / MOST_RESCALING <= scale <= MOST_RESCALING:
            return None
        if card.familiar and not wrong_size(card.familiar, *fit.photo_size):  # then the reference was resized
            return None
        reason = f"It has the wrong resolution: the piece is {scale:.2f} times its size in the reference."
        return Doubt(reason, Cause.WRONG_SIZE)

    def _out_of_view(self, fit: Fit, difference: Difference | None) -> Doubt | None:
        # A frame like those of the good pieces shows as much as they did.
        least = 0 if difference and difference.usual_view else self.detector.limits_for(fit.reference).in_view
        if reason := self.rules.out_of_view(fit, least):
            return Doubt(reason, Cause.OUT_OF_VIEW)
        parts = self._parts_of(fit.reference)
        boxes = fit.boxes_to_photo(parts.boxes)
        if (hidden := areas(clip(boxes, *fit.photo_size)) < LEAST_OF_PART * areas(boxes)).any():
            x, y = centres(parts.boxes[hidden])[0]
            return Doubt(
                f"The part at ({x:.0f}, {y:.0f}) of the reference is out of view.", Cause.OUT_OF_VIEW
            )
        return None

    def _anomalies(
        self, rgb: np.ndarray, found: Detections, difference: Difference
    ) -> tuple[AnomalyMap, Doubt | None]:
        """The differences, raised over each part that is an impostor, and any doubt whether one is."""
        fit, doubt = difference.fit, None
        anomalies = AnomalyMap(
            difference.heat(self.detector.limits_for(fit.reference)).copy(), fit.photo_size
        )
        if not len(twins := self._parts_of(fit.reference)):
            return anomalies, None
        # Under the default limits, since good pieces come near to those that were fitted to them.
        plain = AnomalyMap(difference.heat(), fit.photo_size).without(self.rules.ignored_for_anomalies(fit))
        reported = found[strengths_of(found, self.detector.thresholds) >= 1]
        for box, suspicion in suspects(rgb, reported, twins, fit, plain, self.detector):
            heat = anomalies.heat[cells_of(anomalies, box)]
            if suspicion >= 1:
                heat[:] = heat.clip(min=suspicion)
            elif suspicion >= DOUBTFUL and heat.max() < 1:
                x, y = centres(box[None])[0]
                reason = f"What lies at ({x:.0f}, {y:.0f}) may or may not be the part that belongs there."
                doubt = Doubt(reason, Cause.AMBIGUOUS)
        return anomalies, doubt

    def _parts_of(self, reference: Reference) -> Detections:
        """What the detector finds in the reference itself, of all that the rules ask for."""
        if not self.detector.card.has_classes or not any(rule.requires for rule in self.rules.object_rules):
            return Detections.empty(self.detector.classes)
        if reference not in self._parts_by_reference:
            itself = Fit.of_itself(reference)
            found = self.detector.examine(reference.rgb, familiar=False, fit=itself).detections
            self._parts_by_reference[reference] = found[self.rules.required(Objects.of(found, fit=itself))]
        return self._parts_by_reference[reference]
