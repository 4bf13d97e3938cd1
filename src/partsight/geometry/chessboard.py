"""Calibrating from one photograph of a chessboard, which may be partly covered or out of the frame.

Places on the board are counted in squares.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from pydantic import ValidationError
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree

from partsight._utils.guard import guard_outputs
from partsight.errors import PartsightError
from partsight.geometry.calibration import CALIBRATION, Calibration, undistorted
from partsight.geometry.homography import (
    Size,
    jacobians,
    resizing,
    scaling,
    shifting,
    size_of,
    transform,
    turning,
)
from partsight.images import ImageSource, probe, read_rgb

SEARCH_SIDES = 800, 400, 1600, 3200  # the longer side of the picture in which a seed is sought
SEED = np.mgrid[-1.0:2, -1.0:2].reshape(2, -1).T
MOST_SADDLES = 2000
MOST_ROUNDS = 12
LEAST_CORNERS = 12
MOST_ERROR = 0.02  # of a square


@dataclass(frozen=True)
class _Mapping:
    size: Size
    distortion: float
    homography: np.ndarray  # from undistorted pixels to the board

    def to_board(self, pixels: np.ndarray) -> np.ndarray:
        return transform(self.homography, undistorted(pixels, self.size, self.distortion))

    def to_pixels(self, places: np.ndarray) -> np.ndarray:
        pixels = straight = transform(np.linalg.inv(self.homography), places)
        for _ in range(20):  # the lens's model has no closed inverse
            pixels = pixels + (straight - undistorted(pixels, self.size, self.distortion)) / 2
            pixels = pixels.clip(-0.2 * np.array(self.size), 1.2 * np.array(self.size))
        return pixels

    def errors(self, pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.to_board(pixels) - places, axis=1)


def calibrate(photo: ImageSource, square_mm: float, out: str | os.PathLike | None = None) -> Calibration:
    """The table's scale and perspective, from a chessboard with squares of `square_mm` that lies on it."""
    if not 0 < square_mm < np.inf:
        raise PartsightError(f"A square cannot be {square_mm:g} mm wide. Give its side as you measure it.")
    path = Path(photo) if isinstance(photo, str | os.PathLike) else None
    guard_outputs((Path(out) if out else None, CALIBRATION), inputs=[path])
    rgb = read_rgb(path, probe(path).bit_depth) if path else read_rgb(photo)
    calibration = _calibration(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), square_mm, str(path or "The image"))
    if out:
        calibration.save(out)
    return calibration


def _calibration(grey: np.ndarray, square_mm: float, name: str) -> Calibration:
    size = size_of(grey)
    pixels, places = _corners(grey)
    if len(pixels) < LEAST_CORNERS:
        raise PartsightError(
            f"{name}: no chessboard was found. At least 5 by 5 squares must be in view, sharp and flat."
        )
    mapping = _fit(pixels, places, size)
    errors = mapping.errors(pixels, places)
    error = np.sqrt((errors**2).sum() / (len(errors) - 4.5))  # the fit has used up nine of the numbers
    if error > MOST_ERROR:
        raise PartsightError(
            f"{name}: the chessboard's corners are {error * square_mm:.2f} mm from a flat, even grid. "
            "Fix it to something flat, and photograph it again."
        )
    try:
        return Calibration(
            frame_size=size,
            square_mm=square_mm,
            homography=(scaling(square_mm, square_mm) @ _upright(mapping)).tolist(),
            distortion=mapping.distortion,
            corners=len(pixels),
            board_share=cv2.contourArea(cv2.convexHull(pixels.astype(np.float32))) / grey.size,
            error_mm=error * square_mm,
            worst_mm=errors.max() * square_mm,
        )
    except ValidationError as invalid:
        raise PartsightError(
            f"{name}: the view is so slanted that the table's horizon is in it. Point the camera down."
        ) from invalid


def _corners(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every inner corner in view, in pixels and on the board.

    OpenCV's finders miss boards that fill the frame, and may walk a partly covered one by diagonals, which
    fits with no error and measures wrongly.
    """
    boards = (_grown(grey, seed) for side in SEARCH_SIDES for seed in islice(_seeds(grey, side), 3))
    return next((each for each in boards if len(each[0]) >= LEAST_CORNERS), (np.zeros((0, 2)),) * 2)


def _seeds(grey: np.ndarray, side: int) -> Iterator[np.ndarray]:
    """The pixels of three by three saddle points, evenly spaced, between squares that alternate."""
    zoom = min(side / max(grey.shape), 1)
    size = tuple(max(1, round(each * zoom)) for each in size_of(grey))
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small.astype(np.float32), (0, 0), 2)
    xx, yy, xy = (cv2.Sobel(small, cv2.CV_32F, *order) for order in ((2, 0), (0, 2), (1, 1)))
    saddle = xy * xy - xx * yy
    peaks = (saddle == cv2.dilate(saddle, np.ones((7, 7), np.uint8))) & (saddle > 0.1 * saddle.max() + 0.01)
    points = np.argwhere(peaks)[np.argsort(-saddle[peaks], kind="stable")[:MOST_SADDLES], ::-1]
    if len(points) < len(SEED):
        return
    tree = KDTree(points)
    squares = np.mgrid[-1.5:2, -1.5:2].reshape(2, -1).T
    alternate = squares.sum(axis=1) % 2 == 0
    for point, neighbours in zip(points, tree.query(points, 6)[1], strict=True):
        across, *others = points[neighbours[1:]] - point
        down = next(
            (each for each in others if (each @ across) ** 2 < 0.5 * (each @ each) * (across @ across)), None
        )
        if down is None:
            continue
        misses, nearest = tree.query(point + SEED @ [across, down])
        columns, rows = (point + squares @ [across, down]).clip(0, np.subtract(size, 1)).astype(int).T
        one, other = small[rows, columns][alternate], small[rows, columns][~alternate]
        chequered = one.min() > other.max() or other.min() > one.max()
        if chequered and misses.max() < 0.25 * np.linalg.norm(across):
            yield transform(resizing(size_of(small), size_of(grey)), points[nearest] + 0.5)


def _grown(grey: np.ndarray, seed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A board's corners, grown from a seed by seeking more wherever the fit so far expects them."""
    pixels, places = seed, SEED
    for _ in range(MOST_ROUNDS):
        count, mapping = len(pixels), _fit(pixels, places, size_of(grey))
        margin = np.ptp(places, axis=0) // 2 + 1
        spans = map(np.arange, places.min(axis=0) - margin, places.max(axis=0) + margin + 1)
        pixels, places = _found_near(grey, mapping, np.stack(np.meshgrid(*spans), axis=2).reshape(-1, 2))
        if len(pixels) < len(SEED):
            break
        errors = _fit(pixels, places, size_of(grey)).errors(pixels, places)
        sound = errors < max(4 * np.median(errors), 0.003)
        pixels, places = pixels[sound], places[sound]
        if len(pixels) == count:
            break
    return pixels, places


def _found_near(grey: np.ndarray, mapping: _Mapping, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of these places at which two dark and two light squares meet, and exactly where."""
    quarters = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])[:, None] * np.array([0.15, 0.3])[:, None]
    around = mapping.to_pixels(places[:, None, None] + quarters)  # (N, 4 squares, 2 distances, 2)
    inside = ((around > 1) & (around < np.subtract(mapping.size, 1))).all(axis=(1, 2, 3))
    places, around = places[inside], around[inside].astype(int)
    shades = cv2.blur(grey, (3, 3))[around[..., 1], around[..., 0]].reshape(-1, 2, 4).astype(float)
    contrast = abs(shades[:, 0].mean(axis=1) - shades[:, 1].mean(axis=1))
    places = places[(contrast > 8) & (np.ptp(shades, axis=2).max(axis=1) < 0.4 * contrast)]
    if not len(places):
        return places, places
    expected = mapping.to_pixels(places)
    steps = [mapping.to_pixels(places + way) - expected for way in np.eye(2)]
    square = np.linalg.norm(steps, axis=2).min()
    window = max(2, int(square / 4))
    stop = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 50, 0.001
    starts = (expected - 0.5).astype(np.float32, order="C").reshape(-1, 1, 2)
    exact = cv2.cornerSubPix(grey, starts, (window, window), (-1, -1), stop)
    return exact.reshape(-1, 2) + np.float64(0.5), places


def _fit(pixels: np.ndarray, places: np.ndarray, size: Size) -> _Mapping:
    def fitted(distortion: float) -> tuple[float, _Mapping]:
        homography = cv2.findHomography(undistorted(pixels, size, distortion), places)[0]
        mapping = _Mapping(size, float(distortion), np.eye(3) if homography is None else homography)
        return float((mapping.errors(pixels, places) ** 2).sum()), mapping

    straight = fitted(0)
    curved = fitted(minimize_scalar(lambda k: fitted(k)[0], bounds=(-0.25, 0.5), method="bounded").x)
    # Beyond a small board, a curve that was fitted to noise or to wavy paper does more harm than none.
    return curved[1] if len(pixels) >= 20 and curved[0] < 0.5 * straight[0] else straight[1]


def _upright(mapping: _Mapping) -> np.ndarray:
    """The homography turned and shifted to the frame's axes, so that the board's own lie changes nothing."""
    homography, middle = mapping.homography, np.divide(mapping.size, 2)
    if np.linalg.det(jacobians(homography, middle)) < 0:
        homography = scaling(1, -1) @ homography
    x, y = jacobians(homography, middle)[:, 0]
    homography = turning(-np.degrees(np.arctan2(y, x))) @ homography
    origin = transform(homography, undistorted(np.zeros(2), mapping.size, mapping.distortion))
    return shifting(*-origin) @ homography
