"""Keys that lie anywhere on a belt with specks. A key has two holes and a thin pin."""

import cv2
import numpy as np

from partsight.geometry.homography import shifting, transform, turning
from partsight.images import save_image

SIZE, BELT, BRASS = (480, 360), (50, 60, 55), (200, 170, 90)
STAIN = np.array([20, 0])  # from the key's middle


def placing(degrees, at):
    return shifting(*at) @ turning(degrees)


def belt(seed):
    rng = np.random.default_rng(seed)
    rgb = np.full((SIZE[1], SIZE[0], 3), BELT, np.uint8)
    for point in rng.integers(0, SIZE, (6, 2)).tolist():
        cv2.circle(rgb, point, 1, rng.integers(70, 130, 3).tolist(), -1)
    return rgb


def with_key(rgb, degrees, at, *, stain=None, head=True, pin=(0, 0), lump=False):
    def placed(*points):
        return (8 * (transform(placing(degrees, at), np.array(points, float)) - 0.5)).round().astype(np.int32)

    def disc(point, radius, colour):
        cv2.circle(rgb, placed(point)[0].tolist(), 8 * radius, colour, -1, cv2.LINE_AA, 3)

    blade = placed((-40, -16), (64, -16), (64, 16), (44, 16), (44, 30), (24, 30), (24, 16), (-40, 16))
    cv2.fillPoly(rgb, [blade], BRASS, cv2.LINE_AA, 3)
    cv2.polylines(rgb, [placed((64, 0), np.add((80, 0), pin))], False, (220, 220, 220), 2, cv2.LINE_AA, 3)
    disc((-44, 0), 28, BRASS)
    disc((-50, 0), 8, BELT)
    if not head:
        disc((-66, 16), 18, BELT)
    if lump:
        disc((0, -26), 14, BRASS)
    if stain:
        disc(STAIN, 5, stain)
    return rgb


def pose(seed, turns=180):
    rng = np.random.default_rng([1, seed])
    return rng.uniform(-turns, turns), np.divide(SIZE, 2) + rng.uniform(-60, 60, 2)


def noisy(rgb, seed=0):
    return (rgb + np.random.default_rng(seed).normal(0, 1.5, rgb.shape)).clip(0, 255).astype(np.uint8)


def key(seed, turns=180, **faults):
    return noisy(with_key(belt(seed), *pose(seed, turns), **faults), seed)


def write_keys(folder, seeds, **options):
    for seed in seeds:
        save_image(folder / f"k{seed}x.png", key(seed, **options))
    return folder
