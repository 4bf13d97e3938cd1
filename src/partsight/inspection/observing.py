"""From what a model makes of one photograph to an observation."""

from dataclasses import replace

import numpy as np

from partsight._utils.odds import odds
from partsight.detections import Detections
from partsight.errors import ModelError
from partsight.geometry.fit import Fit
from partsight.inspection.observation import Doubt, Observation
from partsight.inspection.record import Cause
from partsight.inspection.rule_set import RuleSet
from partsight.runtime.anomaly_map import ANOMALY
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector, Examination

LEAST_CELLS = 40  # along the frame, as far as the slack around an anomaly goes


def against_training(rgb: np.ndarray, detector: Detector, rules: RuleSet, min_score: float) -> Observation:
    """What a good piece looks like is known from the training images."""
    size = (rgb.shape[1], rgb.shape[0])
    examined = detector.examine(rgb, min_score=min_score, anomalies=rules.anomalies)
    observation = observation_of(examined, detector.card, size, None, rules, min_score)
    if reason := detector.size_doubt(*size):
        return replace(observation, doubt=Doubt(reason, Cause.WRONG_SIZE))
    if reason := rules.out_of_frame(size):
        return replace(observation, doubt=Doubt(reason, Cause.OUT_OF_VIEW))
    return observation


def observation_of(
    examined: Examination,
    card: ModelCard,
    size: tuple[int, int],
    fit: Fit | None,
    rules: RuleSet,
    min_score: float,
) -> Observation:
    doubt = Doubt(examined.doubt, Cause.STRANGE_FRAME) if examined.doubt else None
    observation = Observation(examined.detections, size, doubt, examined.strange, fit=fit)
    if examined.anomalies is None:
        return observation
    if not np.isfinite(examined.anomalies.heat).all():  # which would reach no limit
        raise ModelError("The anomaly map holds values that are not numbers. Train the model again.")
    anomalies = examined.anomalies.without(rules.ignored_for_anomalies(fit))
    if card.has_classes and ANOMALY in card.classes:  # a label of that name, whose threshold is its own
        own = odds(np.array(card.thresholds[ANOMALY]))
        found = anomalies.detections(float(_scaled(np.array(min_score), 1 / own)))
        found = replace(found, scores=_scaled(found.scores, own))
    else:
        found = anomalies.detections(min_score)
    found = _joined(examined.detections, found)
    # The slack for a coarse map's boxes must not let one allowed object excuse a card that hides several.
    cell = min(float(anomalies.cell.max()), max(anomalies.size) / LEAST_CELLS)
    return replace(observation, detections=found, heat=anomalies.heat, cell=cell)


def _scaled(scores: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """The scores whose odds are so many times theirs."""
    chances = odds(scores) * factor
    return chances / (1 + chances)


def _joined(found: Detections, anomalies: Detections) -> Detections:
    classes = tuple(dict.fromkeys((*found.classes, ANOMALY)))
    both = Detections(
        np.concatenate([found.boxes, anomalies.boxes]),
        np.concatenate([found.scores, anomalies.scores]),
        np.concatenate([found.labels, np.full(len(anomalies), classes.index(ANOMALY))]),
        classes,
    )
    return both[np.argsort(-both.scores, kind="stable")]
