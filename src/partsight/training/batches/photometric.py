"""Other light on a training crop: exposure, the lamp's colour, the edge of a shadow, blur and noise.

Gains act on stored values, so 0.25 is four and a half stops down and 2 is a little over two up.
"""

from functools import lru_cache

import cv2
import numpy as np

HARSH_SHARE = 0.3  # of the crops; the rest keep close to the light that they were taken in
MILD_GAINS, HARSH_GAINS = (0.7, 1.3), (0.2, 2.2)
MILD_TINT, HARSH_TINT = 0.04, 0.3
GAMMA = 0.2
SHADOW_SHARE = 0.3  # of the harsh crops
GLARE_SHARE = 0.3  # likewise; a dim frame is brightened at run time, but clipped highlights stay
DEEPEST_SHADOW = 0.4
BLUR_SHARE, MOST_BLUR = 0.15, 1.2  # px; about what `inspect` lets through
MOST_NOISE = 2.5  # grey levels


def relight(
    pixels: np.ndarray, rng: np.random.Generator, harsh_share: float, glare_share: float = 0
) -> np.ndarray:
    if rng.random() >= harsh_share:
        return expose(pixels, rng.uniform(*MILD_GAINS) * _tint(MILD_TINT, rng), _gamma(rng))
    if rng.random() < SHADOW_SHARE:
        pixels = _shade(pixels, rng)
    if rng.random() < BLUR_SHARE:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, MOST_BLUR))
    least = MILD_GAINS[1] if glare_share and rng.random() < glare_share else HARSH_GAINS[0]
    gain = np.exp(rng.uniform(np.log(least), np.log(HARSH_GAINS[1])))
    lit = expose(pixels, gain * _tint(HARSH_TINT * rng.random() ** 0.5, rng), _gamma(rng))
    noise = _noise(lit.size)[rng.integers(lit.size) :][: lit.size].reshape(lit.shape)
    return cv2.addWeighted(lit, 1, noise, rng.uniform(0, MOST_NOISE), 0, dtype=cv2.CV_8U)


def expose(pixels: np.ndarray, gains: np.ndarray, gamma: float = 1.0) -> np.ndarray:
    """The picture with a gain for each channel, clipped as a sensor clips."""
    curve, gains = np.linspace(0, 1, 256) ** gamma, np.resize(gains, pixels.shape[2])
    return cv2.LUT(pixels, (255 * curve[:, None, None] * gains).round().clip(0, 255).astype(np.uint8))


@lru_cache(maxsize=4)
def _noise(size: int) -> np.ndarray:
    """Noise of twice this size, to take any stretch of. Drawing it anew would cost as much as the crops."""
    return np.random.default_rng(0).standard_normal(2 * size, np.float32)


def _gamma(rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(-GAMMA, GAMMA)))


def _tint(strength: float, rng: np.random.Generator) -> np.ndarray:
    """A gain for each channel. Lamps vary from warm to cool, and little in green, so hues stay apart."""
    warmth = strength * rng.choice([-1, 1])
    return np.exp(warmth * np.array([1, 0, -1]) + rng.uniform(-MILD_TINT, MILD_TINT, 3))


def _shade(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Darken one side of a straight, soft edge. A shadow with an outline would look like a stain."""
    height, width = pixels.shape[:2]
    angle, softness = rng.uniform(0, 2 * np.pi), rng.uniform(0.25, 1) * width
    across, down = np.arange(width) - rng.uniform(0, width), np.arange(height) - rng.uniform(0, height)
    depth = np.tanh((np.cos(angle) * across + np.sin(angle) * down[:, None]) / softness, dtype=np.float32)
    gains = rng.uniform(DEEPEST_SHADOW, 1) ** (0.5 + depth / 2)
    return (pixels * gains[..., None]).astype(np.uint8)
