"""Boards whose only defect is a stray pad, which nothing but the design tells from a designed one."""

import cv2
import numpy as np

from partsight.data.dataset import Dataset
from partsight.data.writing import write_dataset
from partsight.images import save_image
from tests.geometry.pieces import SILVER, board, in_other_light, photograph
from tests.training.shapes import sample

SIZE = 240, 192
PLACES = np.array([(x, y) for x in (36, 92, 148, 204) for y in (36, 96, 156)])
RADIUS = 10


def with_pads(rgb, places):
    rgb = rgb.copy()
    for place in places.tolist():
        cv2.circle(rgb, place, RADIUS, SILVER, -1, cv2.LINE_AA)
    return rgb


def design(number):
    """Its reference, and the places that have no pad."""
    places = np.random.default_rng(number).permutation(PLACES)
    return with_pads(board(number, SIZE), places[:4]), places[4:]


def piece(number, strays=2, seed=0, degrees=None):
    """A photograph of that design, and the boxes of its stray pads."""
    rng = np.random.default_rng([number, seed])
    reference, free = design(number)
    places = rng.permutation(free)[:strays]
    degrees = rng.uniform(-4, 4) if degrees is None else degrees
    rgb, homography = photograph(
        with_pads(reference, places), degrees, rng.uniform(-4, 4, 2), margin=32, seed=seed
    )
    middles = places @ homography[:2, :2].T + homography[:2, 2]
    return in_other_light(rgb, rng.uniform(0.8, 1, 3)), np.hstack(
        [middles - RADIUS - 2, middles + RADIUS + 2]
    )


def write_references(folder, numbers):
    for number in numbers:
        save_image(folder / f"design-{number}.png", design(number)[0])
    return folder


def write_good(folder, number, count):
    for seed in range(count):
        save_image(folder / f"{seed * 7919 % 1009}x.png", piece(number, 0, 100 + seed)[0])
    return folder


def write_labelled(folder, numbers, each=3):
    samples = []
    for number in numbers:
        for seed in range(each):
            rgb, boxes = piece(number, seed=seed)
            path = (
                folder.with_name(f"{folder.name}-drawn")
                / f"{(seed * 31 + number) * 7919 % 1009}-of-{number}x.png"
            )
            save_image(path, rgb)
            samples.append(sample(boxes, size=rgb.shape[1::-1], path=path))
    write_dataset(Dataset(("stray",), tuple(samples), "drawn"), folder, "yolo")
    return folder
