"""Telling a part from something else in its place that the detector took for it.

A detector that never met an empty hole calls it a screw, and a shiny screw can differ from the reference as
much as a hole does. So a part that differs from its twin in the reference is held against the training
images or, by a model that keeps nothing of those, against the detector's answer to that twin.
"""

import math
from dataclasses import replace

import numpy as np

from partsight._utils.odds import odds
from partsight.boxes import areas, iou
from partsight.detections import Detections
from partsight.geometry.fit import Fit
from partsight.geometry.pairing import upright
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.detector import Detector

DOUBTFUL = 0.86  # from this suspicion up to 1, a part is neither counted nor called missing
SAME_PLACE = 0.3  # IoU
LEAST_DIFFERENCE = 0.3  # heat, under which a part is its twin's like
USUAL_HEAT = 0.8  # a twin with more is of a design that training lacked, and widens the limit

# For a model that does not know good pieces.
JITTER = 8  # px, added to each size, since the box of a small part is no exact gauge
SIZE_POWER = 5  # a box 7% off in size is as surprising as odds that have halved
LEAST_SURPRISE, MOST_SURPRISE, SURPRISE_LIMIT = 1.5, 3, 1.1
MOST_DIFFERENCE = 0.6  # other light alone reaches this, so more is no better evidence


def suspects(
    rgb: np.ndarray,
    found: Detections,
    twins: Detections,
    fit: Fit,
    unlike: AnomalyMap,
    detector: Detector,
) -> list[tuple[np.ndarray, float]]:
    """The box of each part that may be something else, with the suspicion, on which 1 is the limit.

    `twins` are the parts in the reference, and `unlike` is the map of differences from it.
    """
    rows, found = _matched(replace(twins, boxes=fit.boxes_to_photo(twins.boxes)), found)
    differences = _peaks_in(unlike, found.boxes)
    differing = differences >= LEAST_DIFFERENCE
    if not differing.any():
        return []
    twins = twins[rows[differing]]
    # In the reference's pose and light: a turned part has another box, and training may have met no other.
    aligned = upright(rgb, fit, math.inf)
    if detector.knows_anomalies:
        suspicions = _peaks_in(detector.unlike_training(aligned), twins.boxes)
        if suspicions.max() >= DOUBTFUL:
            suspicions /= (
                _peaks_in(detector.unlike_training(fit.reference.rgb), twins.boxes) / USUAL_HEAT
            ).clip(min=1)
    else:
        again = detector.examine(aligned, familiar=False, fit=Fit.of_itself(fit.reference))
        surprises = _surprises(twins, again.detections)
        evidence = surprises.clip(max=MOST_SURPRISE) * differences[differing].clip(max=MOST_DIFFERENCE)
        suspicions = np.where(surprises >= LEAST_SURPRISE, evidence / SURPRISE_LIMIT, 0)
    return list(zip(found.boxes[differing], suspicions.tolist(), strict=True))


def _matched(twins: Detections, found: Detections) -> tuple[np.ndarray, Detections]:
    """The rows of the twins that have a box of their class in their place, and that box for each."""
    overlaps = iou(twins.boxes, found.boxes) * (twins.labels[:, None] == found.labels)
    rows = np.flatnonzero(overlaps.max(axis=1, initial=0) >= SAME_PLACE)
    return rows, found[overlaps[rows].argmax(axis=1) if len(rows) else rows]


def _surprises(twins: Detections, found: Detections) -> np.ndarray:
    """How far the box in each twin's place departs from it in size and in odds: 1 if not at all."""
    rows, found = _matched(twins, found)
    sizes = np.sqrt([areas(found.boxes), areas(twins.boxes[rows])]) + JITTER
    misfits, falls = sizes.max(axis=0) / sizes.min(axis=0), odds(twins.scores[rows]) / odds(found.scores)
    surprises = np.full(len(twins), np.inf)
    surprises[rows] = misfits**SIZE_POWER * np.sqrt(falls)
    return surprises


def _peaks_in(anomalies: AnomalyMap, boxes: np.ndarray) -> np.ndarray:
    return np.array([anomalies.heat[cells_of(anomalies, box)].max(initial=0) for box in boxes])


def cells_of(anomalies: AnomalyMap, box: np.ndarray) -> tuple[slice, slice]:
    left, top = np.floor(box[:2] / anomalies.cell).astype(int).clip(min=0)
    right, bottom = np.ceil(box[2:] / anomalies.cell).astype(int).clip(min=0)
    return slice(top, bottom), slice(left, right)
