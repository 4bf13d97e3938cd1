"""Drawn pieces, and photographs of them whose pose is known."""

import cv2
import numpy as np

from partsight.geometry.homography import corners_of, sample, scaling, shifting, size_of, transform, turning
from partsight.geometry.locator import Locator
from partsight.geometry.references import Reference

GREEN, COPPER, SILVER = (20, 110, 40), (190, 120, 60), (215, 215, 210)


def board(seed, size=(360, 280)):
    rng = np.random.default_rng(seed)
    rgb = np.full((*size[::-1], 3), GREEN, np.uint8)
    unit = size[0] // 120
    rgb[:4] = COPPER  # or the plain edge would be taken for the table
    for _ in range(14):
        start, end = (rng.uniform(0.08, 0.92, (2, 2)) * size).astype(int).tolist()
        cv2.polylines(rgb, [np.array([start, [start[0], end[1]], end])], False, COPPER, unit, cv2.LINE_AA)
        cv2.circle(rgb, start, 3 * unit, SILVER, -1, cv2.LINE_AA)
    return rgb


def grain(seed, size=(360, 280)):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 30, size[::-1]), (0, 0), 1.5)
    return (noise[..., None] + [150, 130, 110]).astype(np.uint8)


def photograph(rgb, degrees=0, shift=(0, 0), scale=1, tilt=(0, 0), margin=0, seed=0):
    """On a grey table and with noise. Also the homography that took it there."""
    size = np.array(size_of(rgb))
    frame = tuple((size + 2 * margin).tolist())
    tilting = np.vstack([np.eye(3)[:2], [*np.divide(tilt, size), 1]])
    placing = shifting(*np.divide(frame, 2) + shift) @ turning(degrees) @ scaling(scale, scale)
    homography = placing @ tilting @ shifting(*-size / 2)
    photo = sample(rgb, np.linalg.inv(homography), frame, np.full((*frame[::-1], 3), 120, np.uint8))
    noise = np.random.default_rng(seed).integers(-3, 4, photo.shape, np.int16)
    return (photo + noise).clip(0, 255).astype(np.uint8), homography


def in_other_light(rgb, gains=(0.75, 0.7, 0.55)):
    shading = cv2.resize(np.array([[0.8, 1.1], [0.95, 1.2]]), size_of(rgb))[..., None]
    return (cv2.GaussianBlur(rgb, (0, 0), 0.8) * shading * gains + 6).clip(0, 255).astype(np.uint8)


def locator_of(*pictures):
    return Locator([Reference.from_rgb(f"{index}.png", rgb) for index, rgb in enumerate(pictures)])


def worst_error(fit, homography):
    return abs(fit.outline - transform(homography, corners_of(fit.reference.size))).max()
