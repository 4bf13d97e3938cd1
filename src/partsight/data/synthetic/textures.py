"""Random patterns, each float32 of shape (H, W) and, unless it says otherwise, near unit normal."""

from functools import cache

import cv2
import numpy as np

WIDTH, HEIGHT = 800, 600
SHEET = 1024


def clouds(rng: np.random.Generator, *sizes: int) -> np.ndarray:
    """Soft blotches of each of these sizes in pixels, largest first, the smaller ones fainter."""
    total = np.zeros((2, 2), np.float32)
    for octave, size in enumerate(sizes):
        layer = rng.standard_normal((HEIGHT // size + 2, WIDTH // size + 2), np.float32)
        total = cv2.resize(total, layer.shape[::-1], interpolation=cv2.INTER_CUBIC) + 0.65**octave * layer
    return cv2.resize(total, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def grain(rng: np.random.Generator) -> np.ndarray:
    """Noise with a different value at every pixel."""
    top, left = rng.integers(0, (SHEET - HEIGHT, SHEET - WIDTH))
    return _noise_sheet()[top : top + HEIGHT, left : left + WIDTH]


def brushing(rng: np.random.Generator, angle: float) -> np.ndarray:
    """The fine parallel grooves that an abrasive belt leaves, `angle` radians clockwise from level."""
    cos, sin = np.cos(angle), np.sin(angle)
    to_sheet = np.array([[cos, sin, rng.uniform(0, SHEET)], [-sin, cos, rng.uniform(0, SHEET)]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        _brushed_sheet(), to_sheet, (WIDTH, HEIGHT), flags=flags, borderMode=cv2.BORDER_WRAP
    )


def scratches(rng: np.random.Generator, count: int) -> np.ndarray:
    """Thin curves from 0 to 1 that fade at their ends. Most are short and faint."""
    canvas = np.zeros((HEIGHT, WIDTH), np.uint8)
    along = np.linspace(-0.5, 0.5, 9)[:, None]
    for _ in range(count):
        middle = rng.uniform(0, (WIDTH, HEIGHT))
        reach = rng.normal(0, (1, 0.6)) * rng.lognormal(3.6, 0.9)
        bend = rng.normal(0, 0.25) * reach[::-1] * (1, -1)
        points = (16 * (middle + along * reach + along**2 * bend)).astype(int).tolist()  # in 16ths of a pixel
        depths = 255 * rng.uniform(0.3, 1) ** 2 * rng.uniform(0.5, 1, 8) * np.hanning(10)[1:-1]
        for start, end, depth in zip(points, points[1:], depths.tolist(), strict=False):
            cv2.line(canvas, start, end, depth, 1, cv2.LINE_AA, shift=4)
    return canvas / np.float32(255)


@cache
def _noise_sheet() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((SHEET, SHEET), np.float32)


@cache
def _brushed_sheet() -> np.ndarray:
    # Filtering by Fourier transform makes a sheet that tiles without a seam.
    down, along = np.fft.fftfreq(SHEET)[:, None], np.fft.rfftfreq(SHEET)
    grooves = (1 + 0.02 / (abs(down) + 0.02)) / (1 + (along / 0.003) ** 2) ** 0.45
    sheet = np.fft.irfft2(np.fft.rfft2(_noise_sheet()) * grooves)
    return (sheet / sheet.std()).astype(np.float32)
