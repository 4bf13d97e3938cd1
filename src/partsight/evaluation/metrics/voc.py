"""PASCAL VOC's matching, which precision, recall and the thresholds also use."""

import numpy as np

from partsight.evaluation.metrics.matching import Outcome, Pairing

# Divided, because steps of 0.1 put 0.3, 0.6 and 0.7 a hair above the recalls that equal them.
ELEVEN_RECALLS = np.arange(11) / 10


def object_counts(pairing: Pairing) -> np.ndarray:
    """For each class, the number of objects that have to be found."""
    return np.bincount(pairing.object_labels[pairing.demanded], minlength=len(pairing.classes))


def match(pairing: Pairing) -> np.ndarray:
    """The Outcome of each detection.

    A detection claims the object it overlaps most, taken or not, and only the first claim is a hit.
    VOC has no crowds. As in COCO, a crowd excuses the false alarms inside it.
    """
    return _match(pairing)[0]


def object_scores(pairing: Pairing) -> np.ndarray:
    """The score of the detection that found each object, or NaN."""
    return _match(pairing)[1]


def _match(pairing: Pairing) -> tuple[np.ndarray, np.ndarray]:
    outcomes = np.full(len(pairing.scores), Outcome.FALSE_ALARM, np.int8)
    in_crowd = pairing.crowd[pairing.pair_objects]
    outcomes[pairing.pair_detections[in_crowd]] = Outcome.IGNORED

    detections, objects = pairing.pair_detections[~in_crowd], pairing.pair_objects[~in_crowd]
    closest_first = np.lexsort((objects, -pairing.pair_overlaps[~in_crowd]))
    claimants, closest = np.unique(detections[closest_first], return_index=True)
    claimed = objects[closest_first[closest]]
    found, first_claims = np.unique(claimed, return_index=True)
    outcomes[claimants[first_claims]] = Outcome.HIT
    outcomes[claimants[pairing.difficult[claimed]]] = Outcome.IGNORED
    scores = np.full(len(pairing.crowd), np.nan)
    scores[found] = pairing.scores[claimants[first_claims]]
    return outcomes, scores
