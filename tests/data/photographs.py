"""Small made-up photographs, and data sets of them, for the tests of grouping, splitting and checking."""

import cv2
import numpy as np
from PIL import Image

from partsight.data.dataset import Dataset, Sample

WIDTH, HEIGHT = 256, 192
CLASSES = ("nut", "bolt", "washer")


def scene(seed, width=WIDTH, height=HEIGHT):
    """A backdrop with broad patches and finer detail."""
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.uniform(-strength, strength, (height // cell, width // cell, 3)), (width, height))
        for cell, strength in [(48, 70), (6, 25)]
    ]
    return (120 + sum(layers)).astype(np.uint8)


def with_spots(backdrop, boxes, shade=15):
    picture = backdrop.copy()
    for left, top, right, bottom in np.array(boxes, int).reshape(-1, 4):
        picture[top:bottom, left:right] = shade
    return picture


def exposed(picture, rng):
    """The same view a moment later: other sensor noise, and a flicker of the light."""
    noise = rng.standard_normal(picture.shape[:2], np.float32)[..., None]
    return (picture * rng.uniform(0.98, 1.02) + 2 * noise).clip(0, 255).astype(np.uint8)


def random_box(rng, side=20):
    left, top = rng.integers(0, (WIDTH - side, HEIGHT - side))
    return [left, top, left + side, top + side]


class PhotoSet:
    def __init__(self, folder):
        self.folder, self.samples = folder, []

    def add(self, name, picture, boxes=(), labels=None, split=None, quality=90):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.ascontiguousarray(picture)).save(path, quality=quality, compress_level=1)
        boxes = np.array(boxes, float).reshape(-1, 4)
        labels = np.array([0] * len(boxes) if labels is None else labels, np.int64)
        flags, areas = np.zeros(len(boxes), bool), (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        height, width = picture.shape[:2]
        self.samples.append(Sample(path, name, width, height, boxes, labels, flags, flags, areas, split))

    def add_photograph(self, name, seed, labels=(0,), **options):
        """The same seed gives the same photograph."""
        rng = np.random.default_rng(seed)
        boxes = [random_box(rng) for _ in labels]
        self.add(name, with_spots(scene(seed), boxes), boxes, labels, **options)

    def add_video(self, prefix, seed, frames, label=0, splits=(None,)):
        """A camera that pans over a floor, following a part. Frame numbers are not padded."""
        floor = scene(seed, WIDTH + 3 * frames)
        for frame in range(frames):
            left, top = 110 + 100 * np.sin(frame / 9 + seed), 85 + 70 * np.cos(frame / 13 + seed)
            box = [left, top, left + 20, top + 20]
            picture = with_spots(floor[:, 3 * frame : 3 * frame + WIDTH], box)
            self.add(f"{prefix}{frame}.jpg", picture, box, [label], splits[frame % len(splits)])

    def dataset(self, classes=CLASSES):
        return Dataset(classes, tuple(self.samples), "test")


def names(dataset):
    return {sample.name for sample in dataset.samples}


def in_fixture(rng):
    """A new piece in one plain fixture: its two parts lie a pixel or so apart from the last one's."""
    boxes = np.array([[50, 60, 90, 90], [150, 100, 190, 130]]) + np.tile(rng.integers(-1, 2, (2, 2)), 2)
    return exposed(with_spots(np.full((HEIGHT, WIDTH, 3), 110, np.uint8), boxes), rng), boxes
