"""The steady offset of a set's labels from its objects.

Many labelling tools store the pixel under the cursor, whose middle is half a pixel further on. Training with
flips averages that out, and half a pixel is several points of IoU on a small object.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partsight.boxes import centres, iou
from partsight.data.dataset import Dataset
from partsight.detections import Detections
from partsight.evaluation.metrics.scoring import score
from partsight.models.network import Network
from partsight.runtime.preprocessing import Preprocessing

SURE, SAME_OBJECT = 0.3, 0.6  # a score, and an IoU
LEAST_OBJECTS, MOST_OF_AN_IMAGE = 30, 200
LEAST_ERRORS = 3  # standard errors, under which an offset may be chance


def follow_labels(
    network: Network,
    dataset: Dataset,
    found: Sequence[Detections],
    preprocessing: Preprocessing,
    parts: Sequence[str],
) -> list[Detections] | None:
    """Add the labels' offset to the network's, and give what it then finds. None if it is left as it is."""
    if network.box_offset is None or not (offset := label_offset(dataset, found, preprocessing)).any():
        return None
    moved = [
        replace(own, boxes=own.boxes + np.tile(offset, 2) / preprocessing.stretch(each.width, each.height))
        for each, own in zip(dataset.samples, found, strict=True)
    ]
    # What suits the large objects of one class may spoil the small ones of another.
    before, after = (score(dataset, each, parts=parts).ap or 0 for each in (found, moved))
    if after <= before:
        return None
    network.box_offset.add_(network.box_offset.new_tensor(offset))
    return moved


def label_offset(dataset: Dataset, found: Sequence[Detections], preprocessing: Preprocessing) -> np.ndarray:
    """From the boxes to their labels, across and down, in pixels of the network's input. 0 if in doubt."""
    gaps = [np.zeros((0, 2))]
    for sample, detections in zip(dataset.samples, found, strict=True):
        labels = sample.boxes[~sample.crowd][:MOST_OF_AN_IMAGE]
        boxes = detections.boxes[detections.scores >= SURE]
        rows, columns = np.nonzero(iou(labels, boxes) >= SAME_OBJECT)
        stretch = preprocessing.stretch(sample.width, sample.height)[:2]
        gaps.append((centres(labels[rows]) - centres(boxes[columns])) * stretch)
    if len(every := np.concatenate(gaps)) < LEAST_OBJECTS:
        return np.zeros(2)
    mean, error = every.mean(axis=0), every.std(axis=0) / np.sqrt(len(every))
    return np.where(np.abs(mean) > LEAST_ERRORS * error, mean, 0)
