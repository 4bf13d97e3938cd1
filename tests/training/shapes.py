"""Small labelled sets that a network can learn in seconds."""

import cv2
import numpy as np

from partsight.boxes import areas
from partsight.data.dataset import Dataset, Sample
from partsight.data.writing import write_dataset
from partsight.images import save_image


def ring(rgb, x, y, half):
    cv2.circle(rgb, (x, y), half - 2, (230, 60, 50), 4)


def block(rgb, x, y, half):
    cv2.rectangle(rgb, (x - half, y - half), (x + half - 1, y + half - 1), (50, 90, 230), -1)


def cross(rgb, x, y, half):
    rgb[y - half : y + half, x - 3 : x + 3] = rgb[y - 3 : y + 3, x - half : x + half] = (60, 220, 70)


def arrow(direction):
    def draw(rgb, x, y, half):
        tip, tail = x + direction * half, x - direction * half
        cv2.fillPoly(rgb, [np.array([(tip, y), (tail, y - half), (tail, y + half)])], (240, 240, 240))

    return draw


SHAPES = {"ring": ring, "block": block, "cross": cross, "left": arrow(-1), "right": arrow(1)}


def sample(boxes, labels=None, size=(640, 480), path=None):
    boxes = np.array(boxes, float).reshape(-1, 4)
    labels = np.zeros(len(boxes), np.int64) if labels is None else np.array(labels, np.int64)
    no = np.zeros(len(boxes), bool)
    return Sample(path, path.name if path else "a.png", *size, boxes, labels, no, no, areas(boxes))


def draw_shapes(folder, count=16, classes=("ring", "block"), seed=0, objects=4):
    """Images of 224x144 with shapes in some of six places, as a data set without label files."""
    rng = np.random.default_rng(seed)
    samples = []
    for number in range(count):
        rgb = cv2.resize(rng.integers(60, 140, (9, 14, 3), np.uint8), (224, 144))
        boxes, labels = [], rng.integers(len(classes), size=objects)
        for place, label in zip(rng.permutation(6), labels, strict=False):
            x, y = (
                np.array([40 + 72 * (place % 3), 38 + 68 * (place // 3)]) + rng.integers(-14, 15, 2)
            ).tolist()
            half = int(rng.integers(12, 17))
            SHAPES[classes[label]](rgb, x, y, half)
            boxes.append((x - half, y - half, x + half, y + half))
        path = folder / f"piece-{rng.integers(10**9):09}-{number}x.png"
        save_image(path, rgb)
        samples.append(sample(boxes, labels, (224, 144), path))
    return Dataset(tuple(classes), tuple(samples), "drawn")


def write_shapes(folder, *arguments, **options):
    write_dataset(
        draw_shapes(folder.with_name(f"{folder.name}-drawn"), *arguments, **options), folder, "yolo"
    )
    return folder
