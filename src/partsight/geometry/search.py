"""Rough places of a reference in a photograph, at any angle: by correlation, and by keypoints."""

from functools import cached_property, lru_cache

import cv2
import numpy as np

from partsight.geometry.alignment import WORKING_SIDE, Template, is_plausible
from partsight.geometry.homography import sample, scaling, shifting, size_of, turning
from partsight.geometry.pyramid import Pyramid, detail_of, level_near

ANGLES = range(0, 360, 6)
MOST_KEYPOINTS = 1500
MOST_PIXELS = 100_000  # of the coarse frame: a piece that is smaller still in it is left to keypoints

Keypoints = tuple[np.ndarray, np.ndarray]  # places (N, 2) in the picture's pixels, descriptors (N, 128)


class PoseSearch:
    """The search of one photograph. What it works out serves every reference that is tried."""

    def __init__(self, photo: Pyramid) -> None:
        self.photo = photo

    def by_correlation(
        self, template: Template, scale: float = 1, least: float = 0
    ) -> list[tuple[float, np.ndarray]]:
        """The correlation and homography of the best place at each angle that beats its neighbours.

        Only those that show the `least` share of the reference's detail.
        """
        piece, to_reference = _piece_of(template)
        step = scale * 2**template.coarse
        width, height = (max(1, round(side / step)) for side in self.photo.size)
        if width * height > MOST_PIXELS:
            return []
        to_photo = scaling(step, step)
        scene = detail_of(self.photo.view(to_photo, (width, height))[0])
        # The correlation wraps round. This margin lets half of the piece hang out of the frame.
        reach = int(np.hypot(*piece.shape))
        canvas = tuple(cv2.getOptimalDFTSize(max(side + reach // 2, reach)) for side in (width, height))
        spectrum = cv2.dft(cv2.copyMakeBorder(scene, 0, canvas[1] - height, 0, canvas[0] - width, 0))
        energy = np.sqrt((piece**2).sum() * (scene**2).sum()) + 1e-6
        if (least := least * (piece**2).sum() / energy) > 1:
            return []

        peaks = []
        for turned in _spectra(template, canvas):
            product = cv2.mulSpectrums(spectrum, turned, 0, conjB=True)
            _, peak, _, place = cv2.minMaxLoc(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE))
            peaks.append((peak / energy, place))
        found = []
        for index, (score, place) in enumerate(peaks):
            if score >= max(peaks[index - 1][0], peaks[(index + 1) % len(peaks)][0]) and score > least:
                middle = np.array([width, height]) / 2
                centre = (np.add(place, np.divide(canvas, 2)) - middle + np.divide(canvas, 2)) % canvas
                centre += middle - np.divide(canvas, 2)
                placed = shifting(*centre) @ turning(ANGLES[index]) @ shifting(*np.divide(size_of(piece), -2))
                found.append((float(score), to_photo @ placed @ np.linalg.inv(to_reference)))
        return sorted(found, key=lambda each: -each[0])

    def by_keypoints(self, template: Template) -> np.ndarray | None:
        """A homography from keypoints: slower, but it bears any scale, clutter and much change of light."""
        (ours, our_descriptors), (theirs, their_descriptors) = _keypoints_of(template), self._keypoints
        if min(len(ours), len(theirs)) < 6:
            return None
        likeness = our_descriptors @ their_descriptors.T
        nearest = likeness.argmax(axis=1)
        mutual = likeness.argmax(axis=0)[nearest] == np.arange(len(ours))
        second, first = np.partition(likeness, -2, axis=1)[:, -2:].T
        clear = mutual & (1 - first < 0.9**2 * (1 - second))  # Lowe's ratio, of squared distances
        if clear.sum() < 6:
            return None
        ours, theirs = ours[clear], theirs[nearest[clear]]
        tolerance = 4 * 2 ** level_near(self.photo.size, WORKING_SIDE)
        matrix, inliers = cv2.estimateAffinePartial2D(ours, theirs, ransacReprojThreshold=tolerance)
        if matrix is None or inliers.sum() < 5:
            return None
        homography = np.vstack([matrix, [0, 0, 1]])
        tilted, more = cv2.findHomography(ours, theirs, cv2.RANSAC, tolerance / 2)
        if tilted is not None and more.sum() > max(20, inliers.sum()):
            homography = tilted
        return homography if is_plausible(homography, template.reference.size) else None

    @cached_property
    def _keypoints(self) -> Keypoints:
        level = level_near(self.photo.size, 1.3 * WORKING_SIDE)
        return _keypoints(self.photo[level], level)


def _piece_of(template: Template) -> tuple[np.ndarray, np.ndarray]:
    """The reference's coarse detail around the piece, and the way from there to the reference's pixels."""
    level = template[template.coarse]
    (left, top), (right, bottom) = (template.box / 2**template.coarse + [[-2], [4]]).clip(0).astype(int)
    return level.detail[top:bottom, left:right], level.to_reference @ shifting(left, top)


@lru_cache(maxsize=8)
def _spectra(template: Template, canvas: tuple[int, int]) -> list[np.ndarray]:
    """The spectrum of the reference's coarse detail, in the middle of the canvas, at each angle."""
    detail = cv2.copyMakeBorder(_piece_of(template)[0], 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    to_middle, from_middle = shifting(*np.divide(size_of(detail), 2)), shifting(*np.divide(canvas, -2))
    return [cv2.dft(sample(detail, to_middle @ turning(-angle) @ from_middle, canvas)) for angle in ANGLES]


@lru_cache(maxsize=16)
def _keypoints_of(template: Template) -> Keypoints:
    return _keypoints(template.greys[template.working], template.working, template.zones[template.working])


def _keypoints(grey: np.ndarray, level: int, zone: np.ndarray | None = None) -> Keypoints:
    sift = cv2.SIFT.create(MOST_KEYPOINTS, contrastThreshold=0.004)
    stretched = cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX)
    points, descriptors = sift.detectAndCompute(stretched, zone)
    if not points:
        return np.zeros((0, 2)), np.zeros((0, 128), np.float32)
    places = np.array([point.pt for point in points]) * 2**level + 0.5
    # RootSIFT (Arandjelovic and Zisserman 2012): unit vectors, whose products rank them.
    return places, np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))
