"""The reference as it would look in a photograph's light.

Light is a gain for each channel, one smooth shading and one black level. A freer model would explain away a
stain. N: the pixels that are fitted.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from partsight.geometry.homography import Size, size_of
from partsight.geometry.references import Reference

STRIDE = 8  # between the pixels that are fitted
GRID = 16  # points on each side at which the shading is worked out
LEAST_GAIN, MOST_GAIN = 0.1, 10
PRIOR = 30  # for each pixel: what a plain piece leaves open stays as it was in the reference


@dataclass(frozen=True)
class Light:
    expected: np.ndarray  # the reference, relit
    gains: np.ndarray  # (3,)
    brightness: float  # the gain of all channels together
    cast: float  # logarithm of the greatest gain over the least


def relit(reference: np.ndarray, photo: np.ndarray, in_view: np.ndarray, share: float = 1) -> Light:
    """`photo` is aligned with `reference`, and counts where `in_view` is not 0: in about this `share`."""
    stride = math.ceil(STRIDE * math.sqrt(share))
    ours, theirs, seen = (each[::stride, ::stride] for each in (reference, photo, in_view))
    field, gains, black = light_between(ours, theirs, seen)
    field = cv2.resize(field, size_of(reference))
    expected = cv2.addWeighted(reference * field, 1, field, 0, black, dtype=cv2.CV_8U)

    means = np.array(cv2.mean(ours, seen)[:3], np.float32)
    cast = float(np.ptp(np.log((gains * means + 10) / (means + 10))))  # a nearly black channel says little
    return Light(expected, gains, float(gains @ (means + 1) / (means + 1).sum()), cast)


@lru_cache(maxsize=16)
def lit_zone(reference: Reference, size: Size) -> np.ndarray:
    """A mask of the pixels of a reference's zone from which to fit the light.

    The piece is thinned out until the margin weighs as much against it as all of the table would. Otherwise
    a plain piece of the wrong colour would be taken for other light.
    """
    zone, piece = reference.zone_mask(size), reference.mask(reference.extent, size)
    kept = np.random.default_rng(0).random(zone.shape) < (zone > piece).sum() / (piece == 0).sum()
    return zone & (kept | (piece == 0))


def light_between(
    reference: np.ndarray, photo: np.ndarray, in_view: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """From all of these pixels: each channel's gain on a coarse grid and overall, and the black level."""
    seen = in_view > 0
    ours, theirs = (np.ascontiguousarray(each[seen].T, np.float32) for each in (reference, photo))
    gains, shading, black = _fit(ours, theirs, _terms(*seen.shape)[:, seen])
    field = np.tensordot(shading, _terms(GRID, GRID), 1).clip(0.4, 2.5)
    return (field[..., None] * gains).astype(np.float32), gains, black


def _fit(ours: np.ndarray, theirs: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Gains, shading and black level from pixels (3, N), by least squares that discount what differs."""
    gains = np.array([_median_ratio(*pair) for pair in zip(theirs, ours, strict=True)], np.float32)
    even = np.eye(len(terms), dtype=np.float32)[0]
    shading, black = even, 0.0
    for _ in range(3):
        lit = ours * gains[:, None]
        expected = lit * (shading @ terms) + black
        errors = np.abs(theirs - expected.clip(0, 255)).max(axis=0)
        spread = 3 * np.median(errors) + 15 * float(lit.mean() + 1) / float(ours.mean() + 1)
        burnt_out = (theirs > 250) & (expected > 260)
        weights = ~burnt_out / np.square(1 + np.square(errors / spread))

        shaded = (lit * terms[:, None]).reshape(len(terms), -1)
        design = np.vstack([shaded, np.full(lit.size, 100, np.float32)])
        weighted = design * weights.ravel()
        normal = weighted @ design.T + PRIOR * lit.size * np.eye(len(design))
        solution = np.linalg.solve(normal, weighted @ (theirs - lit).ravel()).astype(np.float32)
        shading, black = even + solution[:-1], 100 * float(solution[-1])

        shaded, pull = ours * (shading @ terms), PRIOR * len(errors)
        products = (weights * shaded * (theirs - black)).sum(axis=1) + pull * gains
        gains = (products / ((weights * shaded**2).sum(axis=1) + pull)).clip(LEAST_GAIN, MOST_GAIN)
    return gains, shading, black


def _median_ratio(theirs: np.ndarray, ours: np.ndarray) -> float:
    """Over the brighter pixels, since black says nothing of a gain."""
    bright = ours >= ours.mean() / 2
    return float(np.clip(np.median((theirs[bright] + 1) / (ours[bright] + 1)), LEAST_GAIN, MOST_GAIN))


@lru_cache(maxsize=8)
def _terms(rows: int, columns: int) -> np.ndarray:
    """Of a quadratic, at the middles of a grid's cells."""
    y, x = np.meshgrid(*((2 * np.arange(n) + 1) / n - 1 for n in (rows, columns)), indexing="ij")
    return np.array([np.ones_like(x), x, y, x * y, x * x - 1 / 3, y * y - 1 / 3], np.float32)
