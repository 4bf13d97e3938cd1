"""Reduce the many candidate boxes around each object to one."""

import numpy as np

from partsight.boxes import areas, centres, sides
from partsight.detections import Detections
from partsight.runtime.card import Suppression

# Boxes of different classes that overlap this much are the same object.
RIVAL_IOU = 0.8
LEAST_POOLED = 0.05  # a class's score under this adds nothing to another's
VOTING_SHARE = 0.25  # of a box's score, which a duplicate needs for a say in where the box lies


def suppress(found: Detections, rule: Suppression, thresholds: np.ndarray, min_score: float) -> Detections:
    """Greedy non-maximum suppression within each class. Gives the boxes from `min_score` up, best first.

    With cross-class NMS, one class leads for each object: the best of those that reach their `thresholds`,
    or else the nearest to its own. Doubt about the kind is no doubt about the object, so the leader's score
    gains the others'. Theirs are multiplied by one minus the leader's own: they stay in the ranking, but
    the object is not counted twice.
    """
    boxes, scores, labels, max_iou = found.boxes, found.scores, found.labels, rule.iou
    contenders = np.flatnonzero(scores >= _least_contender(rule, len(thresholds), min_score))
    if not len(contenders):
        return found[:0]
    priority = np.where(scores >= thresholds[labels], 1 + scores, scores / thresholds[labels].clip(min=1e-9))
    by_place, stretches = _neighbourhoods(boxes, min(max_iou, RIVAL_IOU))
    # With the near corner negated, one minimum gives both corners of an intersection.
    outward, sizes = boxes * (-1, -1, 1, 1), areas(boxes)
    undecided = np.ones(len(boxes), bool)
    final, led = scores.copy(), np.zeros(len(boxes), bool)
    kept: list[int] = []
    winners = np.full(len(boxes), -1)  # for each box, the row of `kept` that stands for it
    for index in contenders[np.argsort(-priority[contenders], kind="stable")].tolist():
        if not undecided[index]:
            continue
        undecided[index], winners[index] = False, len(kept)
        kept.append(index)
        upper_start, upper_end, lower_start, lower_end = stretches[index].tolist()
        near = np.concatenate([by_place[upper_start:upper_end], by_place[lower_start:lower_end]])
        near = near[undecided[near]]
        if len(near):
            inner = np.minimum(outward[near], outward[index])
            extent = np.maximum(inner[:, :2] + inner[:, 2:], 0)
            shared = extent[:, 0] * extent[:, 1]
            overlap = shared / (sizes[near] + sizes[index] - shared)
            duplicates = near[(overlap > max_iou) & (labels[near] == labels[index])]
            undecided[duplicates], winners[duplicates] = False, winners[index]
            if rule.second_opinions and not led[index] and scores[index] >= LEAST_POOLED:
                rivals = near[(overlap > RIVAL_IOU) & (labels[near] != labels[index]) & ~led[near]]
                if len(rivals):
                    led[rivals], final[rivals] = True, scores[rivals] * (1 - scores[index])
                    best = np.zeros(len(thresholds))
                    np.maximum.at(best, labels[rivals], scores[rivals])
                    final[index] = min(1, scores[index] + best[best >= LEAST_POOLED].sum())

    final = final[kept]
    placed = _voted(found[winners >= 0], winners[winners >= 0], scores[kept]) if rule.voting else boxes[kept]
    order = np.argsort(-final, kind="stable")
    return Detections(placed, final, labels[kept], found.classes)[order[final[order] >= min_score]]


def least_candidate(rule: Suppression, classes: int, min_score: float) -> float:
    """The score down to which `suppress` needs candidates, for its boxes not to depend on `min_score`."""
    return (VOTING_SHARE if rule.voting else 1) * _least_contender(rule, classes, min_score)


def _least_contender(rule: Suppression, classes: int, min_score: float) -> float:
    return min(min_score, LEAST_POOLED) if rule.second_opinions and classes > 1 else min_score


def _voted(voters: Detections, winners: np.ndarray, winning_scores: np.ndarray) -> np.ndarray:
    """Each cell on an object errs in its own way, so their mean fits better than the surest one's box."""
    weights = np.maximum(voters.scores / winning_scores[winners] - VOTING_SHARE, 0)
    sums = np.stack([np.bincount(winners, weights * side) for side in voters.boxes.T], axis=1)
    return sums / np.bincount(winners, weights)[:, None]


def _neighbourhoods(boxes: np.ndarray, least_iou: float) -> tuple[np.ndarray, np.ndarray]:
    """The boxes in reading order and, for each, two stretches of that order which hold all it can overlap.

    A box overlaps another by `least_iou` only if their centres are near. The frame is read in bands
    so high that this reach touches two at most, which keeps the work per box the same in any frame.
    """
    (x, y), (reach_x, reach_y) = centres(boxes).T, sides(boxes).T * (1 - least_iou) / (2 * least_iou)
    band_height, band_length = 2 * reach_y.max() + 1, np.ptp(x) + 2 * reach_x.max() + 1
    places = y // band_height * band_length + x
    by_place = np.argsort(places)
    upper, lower = ((y + side * reach_y) // band_height * band_length + x for side in (-1, 1))
    ends = np.stack([upper - reach_x, upper + reach_x, lower - reach_x, lower + reach_x], axis=1)
    stretches = np.searchsorted(places[by_place], ends)
    stretches[upper == lower, 2:] = 0
    return by_place, stretches
