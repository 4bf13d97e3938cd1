"""Labels and detections for the tests: written out by hand, or drawn at random to be awkward."""

from pathlib import Path

import numpy as np

from partsight.boxes import areas
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections

CLASSES = ("nut", "bolt", "rivet")


def sample(boxes=(), labels=None, *, name="a.jpg", difficult=(), crowd=(), stated_areas=None):
    """`difficult` and `crowd` list the objects that are so."""
    boxes = np.array(boxes, float).reshape(-1, 4)
    rows = np.arange(len(boxes))
    return Sample(
        path=Path("/photos", name),
        name=name,
        width=640,
        height=480,
        boxes=boxes,
        labels=np.zeros_like(rows) if labels is None else np.array(labels, int),
        difficult=np.isin(rows, difficult),
        crowd=np.isin(rows, crowd),
        areas=areas(boxes) if stated_areas is None else np.array(stated_areas, float),
    )


def dataset(*samples, classes=CLASSES):
    return Dataset(classes, samples, "voc")


def detections(boxes=(), scores=(), labels=None, classes=CLASSES):
    labels = np.zeros(len(scores), int) if labels is None else np.array(labels, int)
    return Detections(np.array(boxes, float).reshape(-1, 4), np.array(scores, float), labels, classes)


def row_of_boxes(count, top=0):
    return [(20 * place, top, 20 * place + 10, top + 10) for place in range(count)]


def random_scene(seed, *, images=6, most_objects=12, most_detections=40):
    """Overlapping boxes on a coarse grid, so that scores, IoUs and areas often tie exactly."""
    rng = np.random.default_rng(seed)

    def random_boxes(count):
        corners = rng.integers(0, 6, (count, 2)) * 8.0
        return np.hstack([corners, corners + rng.choice([16, 24, 32, 40, 96, 120], (count, 2))])

    samples, found = [], []
    for image in range(images):
        count = rng.integers(most_objects + 1)
        boxes, labels = random_boxes(count), rng.integers(0, 3, count)
        samples.append(
            sample(
                boxes,
                labels,
                name=f"{image}.jpg",
                difficult=np.flatnonzero(rng.random(count) < 0.2),
                crowd=np.flatnonzero(rng.random(count) < 0.1),
                stated_areas=areas(boxes) * rng.choice([1, 1, 0.5], count),
            )
        )
        guesses = rng.integers(most_detections + 1)
        guessed_boxes, guessed_labels = random_boxes(guesses), rng.integers(0, 3, guesses)
        if count:
            near = rng.random(guesses) < 0.7
            aimed_at = rng.integers(0, count, near.sum())
            guessed_boxes[near] = boxes[aimed_at] + rng.choice([-4, 0, 0, 0, 4], (near.sum(), 4))
            guessed_labels[near] = labels[aimed_at]
        found.append(detections(guessed_boxes, rng.integers(1, 21, guesses) / 20, guessed_labels))
    return dataset(*samples), found
