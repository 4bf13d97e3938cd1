"""SSD's augmentation, in the order of its reference code: colour, expansion, a crop and the warp."""

import cv2
import numpy as np

from partsight.boxes import areas, centres, clip, iou
from partsight.models.network import IGNORED
from partsight.runtime.preprocessing import MEAN_COLOUR, region
from partsight.training.batches.examples import Example

WHOLE, FREE = -1.0, 0.0
LEAST_IOUS = (WHOLE, FREE, 0.1, 0.3, 0.5, 0.7, 0.9)
TRIES = 50
INTERPOLATIONS = (cv2.INTER_LINEAR, cv2.INTER_AREA, cv2.INTER_NEAREST, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)


def augment(example: Example, side: int, rng: np.random.Generator) -> Example:
    size = np.array(example.pixels.shape[1::-1])
    canvas = np.ceil(size * (rng.uniform(1, 4) if rng.random() < 0.5 else 1)).astype(int)
    offset = rng.integers(canvas - size + 1)
    window = choose_crop(canvas, example.boxes + np.tile(offset, 2), rng) - np.tile(offset, 2)

    # The canvas is never painted: only the photograph's part of the crop is coloured and warped.
    left, top, right, bottom = shown = clip(window[None], *size)[0].astype(int)
    if left == right or top == bottom:
        blank = np.full((side, side, 3), MEAN_COLOUR, np.uint8)
        return Example(blank, example.boxes[:0], example.labels[:0], example.name)
    stretch = side / (window[2:] - window[:2])
    near = np.floor((shown[:2] - window[:2]) * stretch).astype(int)
    far = np.ceil((shown[2:] - window[:2]) * stretch).astype(int).clip(max=side)
    coloured = distort_colours(example.pixels[top:bottom, left:right], rng)
    warped = cv2.resize(coloured, far - near, interpolation=INTERPOLATIONS[rng.integers(len(INTERPOLATIONS))])

    boxes = (example.boxes.reshape(-1, 2) - shown[:2]) * (far - near) / (shown[2:] - shown[:2]) + near
    boxes = boxes.reshape(-1, 4)
    clipped = clip(boxes, side, side)
    centred = ((centres(boxes) > 0) & (centres(boxes) < side)).all(axis=1)
    kept = np.where(example.labels == IGNORED, areas(clipped) > 0, centred)  # any part of a crowd is one
    return Example(region(warped, -near, (side, side)), clipped[kept], example.labels[kept], example.name)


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
