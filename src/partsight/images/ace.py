"""ACE, automatic colour equalisation (Rizzi et al. 2003), which evens out lighting.

Each channel I, from 0 to 1, is treated alone. A pixel p responds to all other pixels j:

    R(p) = sum_j w(p, j) r(I(p) - I(j)) / sum_j w(p, j)
    r(t) = clip(slope * t, -1, 1)        w = 1 / Manhattan distance

With a fixed level in place of I(p), that is a convolution (Getreuer 2012), and its result is smooth.
So R is computed for a few levels on a coarse grid of cells, and each pixel reads its own from that
(row, column, level) volume. benchmarks/papers/ace_error.py measures the error and the speed.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Literal, get_args

import cv2
import numpy as np
from scipy import fft, sparse

from partsight.errors import ImageError, PartsightError

Scaling = Literal["paper", "min-max"]

CELLS_ON_SHORT_SIDE = 72
SAMPLES_ON_CELL_SIDE = 5
LEVELS_PER_SLOPE = 4
FITTED_LEVELS = 4
LARGEST_VOLUME = 10**8  # cells times levels: 400 MB for each channel

_SMALL_VOLUME = 2**17  # cells times levels that cost next to nothing, so that a tiny image gets every level
_WIDEST = 30_000  # OpenCV's remap takes no side of 2**15 or more
_VALUES_AT_ONCE = 2**20  # bounds the transforms' memory on a very long image


def ace(rgb: np.ndarray, slope: float = 5, *, scaling: Scaling = "paper") -> np.ndarray:
    """Even out the lighting of a uint8 image of shape (H, W, 3) or (H, W). The result has its shape.

    A greater `slope` gives harsher contrast. The paper's scaling keeps a pixel that equals its
    surroundings at mid-grey and clips one end of the range; "min-max" fills the range exactly.
    A constant channel becomes 128.
    """
    check_settings(slope, scaling)
    _check_image(rgb)
    height, width = rgb.shape[:2]
    if width > max(height, _WIDEST):
        return np.ascontiguousarray(ace(rgb.swapaxes(0, 1), slope, scaling=scaling).swapaxes(0, 1))
    # In whole grey levels, r is a straight line for all slopes below 1 and a step for all above 255.
    slope = min(max(slope, 1), 255)
    if height * width / _cell(height, width) ** 2 * min(LEVELS_PER_SLOPE * slope, 256) > LARGEST_VOLUME:
        raise ImageError(
            f"An image {max(height, width)} pixels long and {min(height, width)} across is too long and thin "
            f"for ACE at slope {slope:g}. Cut it into shorter pieces."
        )
    grid = _grid(height, width)
    with ThreadPoolExecutor(3) as pool:
        channels = pool.map(lambda channel: _equalised(channel, grid, slope, scaling), cv2.split(rgb))
        return cv2.merge(list(channels)).reshape(rgb.shape)


def check_settings(slope: float, scaling: str) -> None:
    if not 0 < slope < math.inf:
        raise PartsightError(f"ACE's slope is {slope}. Give a number above 0: 5 is usual and 20 is harsh.")
    if scaling not in get_args(Scaling):
        raise PartsightError(f"ACE's scaling is {scaling!r}. Give 'paper' or 'min-max'.")


def _check_image(rgb: np.ndarray) -> None:
    if not isinstance(rgb, np.ndarray):
        found = f"a {type(rgb).__name__}"
    elif rgb.dtype != np.uint8 or rgb.ndim < 2 or rgb.shape[2:] not in ((), (1,), (3,)) or not rgb.size:
        found = f"{rgb.dtype} of shape {rgb.shape}"
    else:
        return
    raise ImageError(
        f"ACE takes a uint8 array of shape (height, width, 3) or (height, width), not {found}. "
        "partsight.images.read_rgb makes one from a file or another kind of image."
    )


def _equalised(channel: np.ndarray, grid: "_Grid", slope: float, scaling: Scaling) -> np.ndarray:
    darkest, brightest = map(int, cv2.minMaxLoc(channel)[:2])
    if darkest == brightest:
        return np.full_like(channel, 128)
    values = channel.take(grid.samples)
    steps = max(math.ceil(LEVELS_PER_SLOPE * slope), _SMALL_VOLUME // math.ceil(channel.size / grid.cell**2))
    levels = _levels(np.arange(darkest, brightest + 1), steps, values, slope)
    response = grid.read(grid.responses(values, levels, slope), channel, levels)
    least, most = cv2.minMaxLoc(response)[:2]
    gain = 255 / (most - least)
    offset = 127.5 if scaling == "paper" else -gain * least
    return cv2.addWeighted(response, gain, response, 0, offset, dtype=cv2.CV_8U)  # rounds and clips too


def _levels(greys: np.ndarray, steps: int, values: np.ndarray, slope: float) -> np.ndarray:
    """Evenly spaced greys, and a few more where the image's mean response bends most between them.

    A plain background of one grey puts a sharp corner in it, which even steps would cut.
    """
    if steps >= len(greys):
        return greys
    levels = np.linspace(greys[0], greys[-1], steps + 1).round()
    histogram = cv2.calcHist([values[None]], [0], None, [256], [0, 256]).ravel()
    mean = np.convolve(_r(np.arange(-255, 256), slope), histogram, "valid")
    for _ in range(FITTED_LEVELS):
        error = abs(mean[greys] - np.interp(greys, levels, mean[levels.astype(int)]))
        levels = np.union1d(levels, greys[error.argmax()])
    return levels


def _r(differences: np.ndarray, slope: float) -> np.ndarray:
    return np.clip(slope * differences / 255, -1, 1).astype(np.float32)


def _cell(height: int, width: int) -> int:
    """A cell's side in pixels. The thinner the image, the more a pixel's near neighbours weigh."""
    return max(1, min(height, width) // CELLS_ON_SHORT_SIDE)


class _Grid:
    """Square cells over an image of one size, and a ring of empty ones so that its edges interpolate."""

    def __init__(self, height: int, width: int) -> None:
        self.cell = _cell(height, width)
        self.rows, self.columns = math.ceil(height / self.cell) + 2, math.ceil(width / self.cell) + 2
        self.samples, counts = self._choose_samples(height, width)
        self.starts = np.append(0, counts.cumsum()).astype(np.int32)
        # Long enough that no weight wraps round onto the image.
        self.padded = [fft.next_fast_len(max(n, 2 * n - 4), real=True) for n in (self.rows, self.columns)]
        self.spectrum = fft.rfft2(self._weights()).real.astype(np.float32)[..., None]
        self.total_weight = self._convolved(counts[..., None].astype(np.float32))

    def responses(self, values: np.ndarray, levels: np.ndarray, slope: float) -> np.ndarray:
        """R at each cell's centre for each level, from the samples' values: (rows, columns, levels)."""
        histograms = sparse.csr_array(
            (np.ones(len(values), np.float32), values, self.starts), (self.rows * self.columns, 256)
        )
        r = _r(levels - np.arange(256)[:, None], slope)
        volume = (histograms @ r).reshape(self.rows, self.columns, -1)
        step = max(1, _VALUES_AT_ONCE // (self.rows * self.columns))
        for first in range(0, len(levels), step):
            some = volume[..., first : first + step]
            np.divide(self._convolved(some), self.total_weight, out=some)
        return volume

    def read(self, volume: np.ndarray, channel: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Each pixel's R, trilinearly: resize interpolates rows, and remap columns and levels."""
        cell, width = self.cell, channel.shape[1]
        band = max(1, _WIDEST // 2 // (self.columns * cell))  # rows of cells to read at a time
        # A band's table has a line for each row of pixels and column of cells, and a column for each level.
        level_of = np.interp(np.arange(256), levels, np.arange(len(levels))).astype(np.float32)
        column_of = (np.arange(width, dtype=np.float32) + 0.5) / cell + 0.5
        line_of = np.arange(band * cell, dtype=np.float32)[:, None] * self.columns + column_of

        response = np.empty(channel.shape, np.float32)
        for first in range(0, self.rows - 2, band):
            coarse = volume[first : first + band + 2].reshape(-1, volume[0].size)
            table = cv2.resize(coarse, None, fx=1, fy=cell)[cell:-cell].reshape(-1, len(levels))
            rows = slice(first * cell, (first + band) * cell)
            level = cv2.LUT(channel[rows], level_of)
            cv2.remap(table, level, line_of[: len(level)], cv2.INTER_LINEAR, response[rows])
        return response

    def _choose_samples(self, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Flat indices of the pixels that speak for their cells, cell by cell, and how many each has."""
        cell, per_side = self.cell, min(self.cell, SAMPLES_ON_CELL_SIDE)
        row, column, down, across = np.ogrid[: self.rows, : self.columns, :per_side, :per_side]
        # A regular lattice would see only one colour of a fine stripe. The seed keeps ACE deterministic.
        jitter = np.random.default_rng(0).integers(
            cell, size=(2, self.rows, self.columns, per_side, per_side)
        )
        y = (row - 1) * cell + (down * cell + jitter[0]) // per_side
        x = (column - 1) * cell + (across * cell + jitter[1]) // per_side
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        return (y * width + x)[inside], inside.sum(axis=(2, 3))

    def _weights(self) -> np.ndarray:
        """w between cells, with the origin in the corner as the transform wants it."""
        down, across = (np.minimum(np.arange(n), n - np.arange(n)) for n in self.padded)
        weights = 1 / np.maximum(down[:, None] + across, 1)
        # Pixels of one cell weigh about 2.2 on each other. Taking 0.8 more from the cell's four
        # neighbours undoes the blur of pooling and interpolating. Single pixels need neither.
        coarseness = 1 - 1 / self.cell
        weights[[0, 0, 1, -1], [1, -1, 0, 0]] -= 0.2 * coarseness
        weights[0, 0] = 3 * coarseness
        return weights

    def _convolved(self, maps: np.ndarray) -> np.ndarray:
        # One axis at a time, which spares transforming the rows that are only padding.
        tall, wide = self.padded
        spectra = fft.fft(fft.rfft(maps, wide, axis=1), tall, axis=0)
        spectra *= self.spectrum
        spectra = fft.ifft(spectra, axis=0, overwrite_x=True)[: self.rows]
        return fft.irfft(spectra, wide, axis=1)[:, : self.columns]


_grid = lru_cache(maxsize=4)(_Grid)
