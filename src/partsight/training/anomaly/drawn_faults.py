"""Faults drawn on good pieces: on which a view or a backbone is tried."""

import cv2
import numpy as np

SHIFT = 3  # bits of a coordinate under the pixel


def with_faults(
    picture: np.ndarray, rng: np.random.Generator, count: int, unit: float, where: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The picture with so many faults, and a mask that numbers them from 1.

    They are from a third of a `unit` to three across, and their middles lie in the mask `where`.
    """
    height, width = picture.shape[:2]
    drawn, numbers = picture.copy(), np.zeros((height, width), np.uint8)
    places = np.argwhere(where if where is not None else np.ones((height, width), bool))
    for number, (y, x) in enumerate(places[rng.integers(len(places), size=count)], 1):
        reach = round(4 * unit)
        area = np.s_[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
        under, middle = drawn[area].astype(np.float32), np.minimum((x, y), reach)
        is_line = rng.random() < 0.4
        share = (_line if is_line else _spot)(under.shape[:2], middle, unit, rng)
        paint = _shade(under, rng) if is_line or rng.random() < 0.5 else _foreign(under, picture, places, rng)
        drawn[area] = (under + share[..., None] * (paint - under)).clip(0, 255)
        numbers[area][share > 0.3] = number
    return drawn, numbers


def _line(shape: tuple[int, ...], middle: np.ndarray, unit: float, rng: np.random.Generator) -> np.ndarray:
    """A scratch, or a crack that wanders."""
    headings = rng.uniform(0, 2 * np.pi) + rng.normal(0, rng.uniform(0, 0.5), 12).cumsum()
    points = (np.c_[np.cos(headings), np.sin(headings)] * unit * rng.uniform(1.5, 7) / 12).cumsum(axis=0)
    points = ((points - points[6] + middle) * 2**SHIFT).astype(np.int32)
    width = max(1, round(unit * rng.uniform(0.04, 0.2)))
    line = cv2.polylines(np.zeros(shape, np.uint8), [points], False, (255,), width, cv2.LINE_AA, SHIFT)
    return cv2.GaussianBlur(line / np.float32(255), (0, 0), rng.uniform(0.3, 0.8))


def _spot(shape: tuple[int, ...], middle: np.ndarray, unit: float, rng: np.random.Generator) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    radius, oblong = unit * np.exp(rng.uniform(np.log(0.15), np.log(1.2))), np.exp(rng.uniform(0, 0.7))
    outline = (np.cos(angles) * oblong + 1j * np.sin(angles) / oblong) * rng.uniform(0.6, 1.4, 10)
    outline *= radius * np.exp(2j * np.pi * rng.random())
    points = ((np.c_[outline.real, outline.imag] + middle) * 2**SHIFT).astype(np.int32)
    spot = cv2.fillPoly(np.zeros(shape, np.uint8), [points], (255,), cv2.LINE_AA, SHIFT)
    return cv2.GaussianBlur(spot / np.float32(255), (0, 0), rng.uniform(0.3, 0.5 + radius / 6))


def _shade(under: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Darker or lighter by more than the surface's own grain, and sometimes rough or tinted."""
    grain = float(np.median(np.abs(under - cv2.blur(under, (7, 7)))))
    step = (15 + 4 * grain) * np.exp(rng.uniform(0, 1.2))
    rough = rng.standard_normal([2 + side // rng.integers(1, 4) for side in under.shape[:2]], np.float32)
    rough = cv2.resize(rough, under.shape[1::-1])[..., None] * rng.choice([0, 0.4, 1])
    tint = rng.normal(0, 0.3, 3) * (rng.random() < 0.3) * np.ptp(under, axis=2).any()
    return under + step * (rng.choice([-1, -1, 1]) + rough + tint)


def _foreign(
    under: np.ndarray, picture: np.ndarray, places: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Another place of the piece, turned: what a chip, a bent part or a stray one looks like."""
    to_source = cv2.getRotationMatrix2D((under.shape[1] / 2, under.shape[0] / 2), rng.uniform(0, 360), 1)
    to_source[:, 2] += places[rng.integers(len(places))][::-1] - np.divide(under.shape[1::-1], 2)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, to_source, under.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)
