"""Telling a part from something else in its place that the detector took for it.

A detector that never met an empty hole calls it a screw, and a shiny screw can differ from the reference as
much as a hole does. So a part that differs from the reference needs a second witness: the anomaly memory or,
in a model without one, the detector's answer to the reference's own part.
"""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from partsight.boxes import areas, centres, iou
from partsight.detections import Detections
from partsight.geometry.fit import Fit
from partsight.geometry.pairing import upright
from partsight.geometry.references import Reference
from partsight.inspection.objects import Objects
from partsight.inspection.observation import Unknown
from partsight.inspection.record import Cause
from partsight.inspection.rule_set import RuleSet
from partsight.odds import odds
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.detector import Detector
from partsight.runtime.tools import DIFFERENCE, MEMORY
from partsight.runtime.tools.view import View

DOUBTFUL = 0.86  # from this suspicion up to 1, a part is neither counted nor called missing
LEAST_DIFFERENCE = 0.3  # heat, under which a part is like the reference's

# For a model without a memory.
SAME_PLACE = 0.3  # IoU
JITTER = 8  # px, added to each size, since the box of a small part is no exact gauge
SIZE_POWER = 5  # a box 7% off in size is as surprising as odds that have halved
LEAST_SURPRISE, MOST_SURPRISE, SURPRISE_LIMIT = 1.5, 3, 1.1
MOST_DIFFERENCE = 0.6  # other light alone reaches this, so more is no better evidence


class FalseParts:
    def __init__(self, detector: Detector, rules: RuleSet) -> None:
        self.detector, self.rules = detector, rules
        self._in_reference = lru_cache(64)(lambda reference: self._detect(reference.rgb, reference))

    def mark(
        self, view: View, found: Detections, maps: Mapping[str, AnomalyMap], anomalies: AnomalyMap
    ) -> list[Unknown]:
        """Raise `anomalies` over each false part, and say which parts may be false. `maps` are by tool."""
        if view.fit is None:
            return []
        objects = Objects.of(found.against(self.detector.thresholds), view.fit)
        boxes = found.boxes[self.rules.required(objects) & objects.reported]
        differences = maps[DIFFERENCE].peaks_in(boxes)
        boxes, differences = (
            boxes[differences >= LEAST_DIFFERENCE],
            differences[differences >= LEAST_DIFFERENCE],
        )
        if MEMORY in maps or not len(boxes):
            suspicions = maps.get(MEMORY, anomalies).peaks_in(boxes)
        else:
            surprises = self._surprises(view.rgb, view.fit, boxes)
            evidence = surprises.clip(max=MOST_SURPRISE) * differences.clip(max=MOST_DIFFERENCE)
            suspicions = np.where(surprises >= LEAST_SURPRISE, evidence / SURPRISE_LIMIT, 0)
        for box, suspicion in zip(boxes[suspicions >= 1], suspicions[suspicions >= 1], strict=True):
            np.maximum(anomalies.within(box), suspicion, out=anomalies.within(box))
        return [
            Unknown(
                f"What lies at ({x:.0f}, {y:.0f}) may or may not be the part that belongs there.",
                Cause.AMBIGUOUS,
            )
            for x, y in centres(boxes[(suspicions >= DOUBTFUL) & (anomalies.peaks_in(boxes) < 1)])
        ]

    def _surprises(self, rgb: np.ndarray, fit: Fit, boxes: np.ndarray) -> np.ndarray:
        """How far each part departs in size and in odds from the reference's own: 1 if not at all."""
        # In the reference's pose and light, since a turned part has another box.
        ours, theirs = (
            self._in_reference(fit.reference),
            self._detect(upright(rgb, fit, math.inf), fit.reference),
        )
        surprises = np.ones(len(boxes))
        for row, box in enumerate(fit.boxes_to_reference(boxes)):
            own, other = (each[iou(box[None], each.boxes)[0] >= SAME_PLACE][:1] for each in (ours, theirs))
            if len(own) and len(other):
                sizes = np.sqrt([areas(own.boxes), areas(other.boxes)]) + JITTER
                fall = odds(own.scores)[0] / odds(other.scores)[0]
                surprises[row] = (sizes.max() / sizes.min()) ** SIZE_POWER * np.sqrt(fall)
            elif len(own):
                surprises[row] = np.inf
        return surprises

    def _detect(self, rgb: np.ndarray, reference: Reference) -> Detections:
        return self.detector.objects(
            rgb, self.detector.card.preprocessing.apply(rgb), Fit.of_itself(reference)
        )
