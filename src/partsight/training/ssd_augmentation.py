"""SSD's augmentation, in the order of its reference code: colour, expansion, a crop and the warp."""

import cv2
import numpy as np

from partsight.boxes import areas, centres, clip, iou
from partsight.models.network import IGNORED
from partsight.runtime.preprocessing import region
from partsight.training.examples import Example

WHOLE, FREE = -1.0, 0.0
LEAST_IOUS = (WHOLE, FREE, 0.1, 0.3, 0.5, 0.7, 0.9)
TRIES = 50
INTERPOLATIONS = (cv2.INTER_LINEAR, cv2.INTER_AREA, cv2.INTER_NEAREST, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)


def augment(example: Example, side: int, rng: np.random.Generator) -> Example:
    size = np.array(example.pixels.shape[1::-1])
    # The canvas is never painted: only the part of it that the crop keeps.
    canvas = np.ceil(size * (rng.uniform(1, 4) if rng.random() < 0.5 else 1)).astype(int)
    offset = rng.integers(canvas - size + 1)
    window = choose_crop(canvas, example.boxes + np.tile(offset, 2), rng) - np.tile(offset, 2)

    width, height = window[2:] - window[:2]
    boxes = example.boxes - np.tile(window[:2], 2)
    clipped = clip(boxes, width, height)
    centred = ((centres(boxes) > 0) & (centres(boxes) < (width, height))).all(axis=1)
    kept = np.where(example.labels == IGNORED, areas(clipped) > 0, centred)  # any part of a crowd is one
    pixels = region(distort_colours(example.pixels, rng), window[:2], (width, height))
    crop = Example(pixels, clipped[kept], example.labels[kept], example.name)
    return warp(crop, side, INTERPOLATIONS[rng.integers(len(INTERPOLATIONS))])


def warp(example: Example, side: int, interpolation: int = cv2.INTER_LINEAR) -> Example:
    height, width = example.pixels.shape[:2]
    pixels = cv2.resize(example.pixels, (side, side), interpolation=interpolation)
    return example._replace(pixels=pixels, boxes=example.boxes * side / (width, height, width, height))


def distort_colours(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def perhaps(low: float, high: float, otherwise: float) -> float:
        return rng.uniform(low, high) if rng.random() < 0.5 else otherwise

    def to_bytes(values: np.ndarray) -> np.ndarray:
        return values.round().clip(0, 255).astype(np.uint8)

    levels = np.arange(256.0)
    brightness, contrast = perhaps(-32, 32, 0), perhaps(0.5, 1.5, 1)
    saturation, hue = perhaps(0.5, 1.5, 1), perhaps(-18, 18, 0)
    pixels = cv2.LUT(pixels, to_bytes((levels + brightness).clip(0, 255) * contrast))
    if (saturation, hue) == (1, 0):
        return pixels
    table = to_bytes(np.stack([(levels + round(hue)) % 180, levels * saturation, levels], axis=1))[:, None]
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)


def choose_crop(size: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The corners of a crop, by a rule picked at random from those that find one within their tries."""
    for least_iou in rng.permutation(LEAST_IOUS):
        if least_iou == WHOLE:
            break
        scale = rng.uniform(0.3, 1, TRIES)
        # As in the reference, the aspect is of shares of the image's sides, and is held to what fits.
        root = np.sqrt(rng.uniform(0.5, 2, TRIES)).clip(scale, 1 / scale)
        sides = np.ceil(np.stack([scale * root, scale / root], axis=1) * size).astype(int).clip(1, size)
        corners = rng.integers(size - sides + 1)
        crops = np.hstack([corners, corners + sides])
        fits = iou(crops, boxes).max(axis=1, initial=0) >= least_iou
        if fits.any():
            return crops[fits.argmax()]
    return np.array([0, 0, *size])
