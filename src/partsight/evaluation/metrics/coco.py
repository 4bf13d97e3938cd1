"""COCO's average precision, equal to pycocotools' for boxes.

S: size ranges. T: IoU thresholds. G: objects. D: detections. P: pairs.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from partsight.boxes import areas
from partsight.evaluation.metrics.ap import sampled_ap
from partsight.evaluation.metrics.matching import Outcome, Pairing

# Made as pycocotools makes them: their last bits decide exact ties.
IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
AT_50, AT_75 = 0, 5

SIZE_RANGES = np.array([(0, 1e5), (0, 32), (32, 96), (96, 1e5)]) ** 2  # areas, both ends included
ANY_SIZE, SMALL, MEDIUM, LARGE = range(4)

MAX_DETECTIONS = 100  # for each image and class


def average_precisions(pairing: Pairing, *, capped: bool = True) -> np.ndarray:
    """AP from 0 to 1, shape (classes, S, T). It is NaN where a class has no object of a size."""
    demanded = _in_size_ranges(pairing.object_areas) & ~pairing.crowd[:, None]
    if capped:
        pairing = pairing.with_detections(~past_the_cap(pairing))
    outcomes = _match(pairing, demanded)
    result = np.full((len(pairing.classes), len(SIZE_RANGES), len(IOUS)), np.nan)
    classes = zip(pairing.by_class(pairing.object_labels), pairing.by_class(pairing.labels), strict=True)
    for label, (objects, detections) in enumerate(classes):
        counts, of_class = demanded[objects].sum(axis=0), outcomes[detections]
        for size in np.flatnonzero(counts):
            result[label, size] = [sampled_ap(row, counts[size], RECALLS) for row in of_class[:, size].T]
    return result


def _match(pairing: Pairing, demanded: np.ndarray) -> np.ndarray:
    """The Outcome of each detection, shape (D, S, T), given the objects (G, S) that have to be found.

    In descending score, each detection takes the closest free object, a demanded one before any other.
    Only those that share objects compete, so turn n settles the n-th best of every such cluster at once.
    """
    outcomes = np.full((len(pairing.scores), len(SIZE_RANGES), len(IOUS)), Outcome.IGNORED, np.int8)
    outcomes[_in_size_ranges(areas(pairing.boxes))] = Outcome.FALSE_ALARM  # unless it finds an object
    free = np.ones((*demanded.shape, len(IOUS)), bool)

    # A detection's pairs lie together, the closest last. Of equally close objects the later one wins.
    order = np.lexsort((pairing.pair_objects, pairing.pair_overlaps, pairing.pair_detections))
    pair_turns = _turns(_clusters(pairing))[pairing.pair_detections[order]]
    by_turn = order[np.argsort(pair_turns, kind="stable")]
    for pairs in filter(len, np.split(by_turn, np.bincount(pair_turns).cumsum())):
        objects, count = pairing.pair_objects[pairs], len(pairs)
        detections, starts = np.unique(pairing.pair_detections[pairs], return_index=True)

        allowed = free[objects] & (pairing.pair_overlaps[pairs, None, None] >= IOUS)
        preference = np.arange(count)[:, None] + count * demanded[objects]
        choice = np.maximum.reduceat(np.where(allowed, preference[:, :, None], -1), starts)

        row, size, iou = np.nonzero(choice >= 0)
        is_demanded, pair = np.divmod(choice[row, size, iou], count)
        outcomes[detections[row], size, iou] = np.where(is_demanded, Outcome.HIT, Outcome.IGNORED)
        free[objects[pair], size, iou] = pairing.crowd[objects[pair]]  # a crowd is never used up
    return outcomes


def _in_size_ranges(areas: np.ndarray) -> np.ndarray:
    return (areas[:, None] >= SIZE_RANGES[:, 0]) & (areas[:, None] <= SIZE_RANGES[:, 1])


def past_the_cap(pairing: Pairing) -> np.ndarray:
    return _turns(pairing.images * len(pairing.classes) + pairing.labels) >= MAX_DETECTIONS


def _clusters(pairing: Pairing) -> np.ndarray:
    """A number for each detection, equal for those that a chain of shared objects joins."""
    count, single = len(pairing.scores), ~pairing.crowd[pairing.pair_objects]
    ends = pairing.pair_detections[single], count + pairing.pair_objects[single]
    nodes = count + len(pairing.crowd)
    links = coo_array((np.ones(single.sum(), bool), ends), shape=(nodes + 1, nodes + 1))
    return connected_components(links, directed=False)[1][:count]


def _turns(groups: np.ndarray) -> np.ndarray:
    """For each detection, the number of better ones in its group."""
    order = np.argsort(groups, kind="stable")
    turns = np.empty_like(order)
    turns[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return turns
