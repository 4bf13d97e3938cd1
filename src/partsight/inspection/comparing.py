"""Observing a piece against its reference, which takes the place of the training images."""

from dataclasses import dataclass, field, replace

import numpy as np

from partsight.boxes import areas, centres, clip, iou
from partsight.detections import Detections
from partsight.geometry.difference import Difference, DifferenceLimits, compare
from partsight.geometry.fit import Fit
from partsight.geometry.frame_doubt import frame_doubt
from partsight.geometry.locator import Locator
from partsight.geometry.references import Reference
from partsight.inspection.objects import Objects, odds, strengths_of
from partsight.inspection.observation import Doubt, Observation
from partsight.inspection.observing import observation_of
from partsight.inspection.record import Cause
from partsight.inspection.rule_set import RuleSet
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.detector import Detector, Examination

# A detector that never met an empty hole takes it for a screw, and a shiny screw can differ from the
# reference as much as a hole does. Only the hole both differs and leaves the detector less sure than the
# same place in the reference did. So a part's suspicion is its heat times the factor by which the odds fell.
LEAST_FALL, MOST_FALL = 1.5, 3
DOUBTFUL, IMPOSTOR = 0.9, 1.1  # suspicions; between them it is neither counted nor called missing
SAME_PLACE = 0.3  # IoU
LEAST_OF_PART = 0.8  # of its box, that must be in view

NO_MATCH = Doubt("It matches no reference: it is another piece, or too little of it is seen.", Cause.NO_MATCH)


@dataclass(frozen=True)
class Comparison:
    detector: Detector
    rules: RuleSet
    locator: Locator
    limits: DifferenceLimits
    _parts_by_reference: dict[Reference, Detections] = field(default_factory=dict, repr=False)

    def observe(self, rgb: np.ndarray, min_score: float) -> Observation:
        size, fits = (rgb.shape[1], rgb.shape[0]), self.locator.locate(rgb)
        if not fits:
            return Observation(Detections.empty(self.detector.classes), size, NO_MATCH)
        found = self.detector.examine(rgb, min_score=min_score, familiar=False).detections
        best, *rivals = (self._under(fit, rgb, found, min_score) for fit in fits)
        return replace(best, rivals=tuple(rivals))

    def _under(self, fit: Fit, rgb: np.ndarray, found: Detections, min_score: float) -> Observation:
        anomalies, unsure = (
            self._anomalies(compare(rgb, fit), found, fit) if self.rules.anomalies else (None, None)
        )
        flaw = frame_doubt(rgb, fit)
        examined = Examination(found, anomalies, flaw and f"It cannot be judged: {flaw}.")
        observation = observation_of(examined, self.detector.card, fit.photo_size, fit, self.rules, min_score)
        return replace(observation, doubt=observation.doubt or self._out_of_view(fit) or unsure)

    def _out_of_view(self, fit: Fit) -> Doubt | None:
        if reason := self.rules.out_of_view(fit, self.limits.in_view):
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
        self, difference: Difference, found: Detections, fit: Fit
    ) -> tuple[AnomalyMap, Doubt | None]:
        """The differences, raised over each part that is an impostor, and any doubt whether one is."""
        heat, doubt = difference.heat(self.limits).copy(), None
        boxes, falls = self._less_sure(found, fit)
        if len(boxes):
            # Under the default limits, since good pieces come near to those that were fitted to them.
            plain = AnomalyMap(difference.heat(), fit.photo_size).without(
                self.rules.ignored_for_anomalies(fit)
            )
            for box, fall in zip(boxes, falls, strict=True):
                cells = _cells_of(box, plain)
                suspicion = fall * plain.heat[cells].max(initial=0)
                heat[cells] = np.maximum(heat[cells], suspicion / IMPOSTOR)
                if suspicion >= DOUBTFUL and heat[cells].max() < 1:
                    x, y = centres(box[None])[0]
                    reason = f"What lies at ({x:.0f}, {y:.0f}) may or may not be the part that belongs there."
                    doubt = Doubt(reason, Cause.AMBIGUOUS)
        return AnomalyMap(heat, fit.photo_size), doubt

    def _less_sure(self, found: Detections, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """The parts whose odds fell well under their twins' in the reference: boxes, and by what factor."""
        twins = self._parts_of(fit.reference)
        found = found[strengths_of(found, self.detector.thresholds) >= 1]
        same = iou(found.boxes, fit.boxes_to_photo(twins.boxes)) >= SAME_PLACE
        same &= found.labels[:, None] == twins.labels
        falls = (same * odds(twins.scores)).max(axis=1, initial=0) / odds(found.scores)
        return found.boxes[falls >= LEAST_FALL], falls[falls >= LEAST_FALL].clip(max=MOST_FALL)

    def _parts_of(self, reference: Reference) -> Detections:
        """What the detector finds in the reference itself, of all that the rules ask for."""
        if not self.detector.card.has_classes or not any(rule.requires for rule in self.rules.object_rules):
            return Detections.empty(self.detector.classes)
        if reference not in self._parts_by_reference:
            found, itself = self.detector.detect(reference.rgb), Fit(reference, np.eye(3), reference.size)
            self._parts_by_reference[reference] = found[self.rules.required(Objects.of(found, fit=itself))]
        return self._parts_by_reference[reference]


def _cells_of(box: np.ndarray, anomalies: AnomalyMap) -> tuple[slice, slice]:
    left, top = np.floor(box[:2] / anomalies.cell).astype(int)
    right, bottom = np.ceil(box[2:] / anomalies.cell).astype(int)
    return slice(top, bottom), slice(left, right)
