"""Reduce the many candidate boxes around each object to one."""

import numpy as np

from partsight.boxes import centres, iou, sides

# Boxes of different classes that overlap this much are two opinions on one object.
RIVAL_IOU = 0.8


def suppress(
    boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, max_iou: float, *, second_opinions: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Greedy non-maximum suppression within each class: the kept indices and their scores, best first.

    A second opinion on one object is right only if the first is wrong. With `second_opinions` its score
    is multiplied by one minus the first's: it stays in the ranking, but the object is not counted twice.
    """
    # A box can overlap another by `least` only if its centre is near, so each looks at one strip.
    middle = centres(boxes)[:, 0]
    by_position = np.argsort(middle)
    least = min(max_iou, RIVAL_IOU)
    reach = sides(boxes)[:, 0] * (1 - least) / (2 * least)
    starts = np.searchsorted(middle[by_position], middle - reach, side="left")
    ends = np.searchsorted(middle[by_position], middle + reach, side="right")

    undecided = np.ones(len(boxes), bool)
    best_rival = np.zeros(len(boxes))
    kept = []
    for index in np.argsort(-scores, kind="stable").tolist():
        if not undecided[index]:
            continue
        undecided[index] = False
        kept.append(index)
        near = by_position[starts[index] : ends[index]]
        near = near[undecided[near]]
        if len(near):
            overlap = iou(boxes[index : index + 1], boxes[near])[0]
            undecided[near[(overlap > max_iou) & (labels[near] == labels[index])]] = False
            if second_opinions:
                rivals = near[overlap > RIVAL_IOU]
                best_rival[rivals] = np.maximum(best_rival[rivals], scores[index])

    indices = np.array(kept, np.int64)
    final = scores[indices] * (1 - best_rival[indices])
    order = np.argsort(-final, kind="stable")
    return indices[order], final[order]
