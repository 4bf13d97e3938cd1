"""Scores of detections as DeepPCB's authors count them: a match overlaps by an IoU of over 0.33.

The truth is a COCO document, and the records are the lines of `detect` or `inspect`.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common.coco_reference import truth_boxes
from partsight.boxes import iou

MATCH = 0.33

Json = dict[str, Any]


def defects_found(truth: Json, records: Sequence[Json]) -> list[bool]:
    """For each labelled defect, whether a box of any class but `anomaly` matches it."""
    boxes, found = defaultdict(list), []
    for record in records:
        named = (each["box"] for each in record.get("detections", ()) if each["label"] != "anomaly")
        boxes[Path(record["image"]).name] += named
    for (image, _), defects in truth_boxes(truth).items():
        found += (iou(np.array(defects), np.reshape(boxes[image], (-1, 4))) > MATCH).any(axis=1).tolist()
    return found


def mean_ap(truth: Json, records: Sequence[Json]) -> float:
    """All-point AP in percent, as the mean of the classes. The detections should go down to a low score."""
    unmatched = truth_boxes(truth)
    counts, hits = defaultdict(int), defaultdict(list)
    for (_, label), defects in unmatched.items():
        counts[label] += len(defects)
    found = [
        (Path(record["image"]).name, each) for record in records for each in record.get("detections", ())
    ]
    for image, each in sorted(found, key=lambda pair: -pair[1]["score"]):
        defects = unmatched[image, each["label"]]
        (overlaps,) = iou(np.array([each["box"]]), np.reshape(defects, (-1, 4)))
        hits[each["label"]].append(hit := overlaps.max(initial=0) > MATCH)
        if hit:
            del defects[overlaps.argmax()]
    return 100 * float(np.mean([_ap(np.array(hits[label], bool), count) for label, count in counts.items()]))


def _ap(hits: np.ndarray, objects: int) -> float:
    precision = np.cumsum(hits) / (1 + np.arange(len(hits)))
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    return best_from_here[hits].sum() / objects
