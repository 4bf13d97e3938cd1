"""From a rough homography to one that is right to a fraction of a pixel.

Inverse compositional Gauss-Newton (Baker and Matthews 2004) on the reference's strongest edges, from coarse
to fine. Unlike OpenCV's ECC it discounts what differs, such as a defect, and a prior holds still whatever the
picture leaves open, such as a shift along straight tracks.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from partsight.geometry.homography import Size, corners_of, jacobians, scaling, shifting, size_of
from partsight.geometry.pyramid import Pyramid, detail_of, from_level, level_near
from partsight.geometry.references import Reference

COARSE_SIDE = 40  # where angles are searched
WORKING_SIDE = 320  # where fits are judged
MOST_POINTS = 2000
MOST_STEPS = 10
# The eight ways to move: two shifts, turn, scale, stretch, shear and two tilts.
MOVES = np.array(
    [
        [[0, 0, 1], [0, 0, 0], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 1], [0, 0, 0]],
        [[0, -1, 0], [1, 0, 0], [0, 0, 0]],
        [[1, 0, 0], [0, 1, 0], [0, 0, 0]],
        [[1, 0, 0], [0, -1, 0], [0, 0, 0]],
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 0], [1, 0, 0]],
        [[0, 0, 0], [0, 0, 0], [0, 1, 0]],
    ],
    float,
)
USUAL_MOVES = np.array([0.03, 0.03, 0.03, 0.02, 0.005, 0.005, 0.005, 0.005])  # of half the diagonal
PIXELS_PER_SAMPLE = 30  # neighbouring residuals are not independent


@dataclass(frozen=True)
class TemplateLevel:
    """A reference at one level of its pyramid. P: the points that are aligned."""

    to_reference: np.ndarray
    to_unit: np.ndarray  # puts the centre at 0 and the corners at a distance of 1
    detail: np.ndarray
    points: np.ndarray  # (1, P, 2), counted from pixels' centres
    values: np.ndarray  # (P,)
    slopes: np.ndarray  # (8, P): how each value changes with each move

    @property
    def size(self) -> Size:
        return size_of(self.detail)


class Template:
    """What locating needs of a reference, at a few megabytes whatever its size."""

    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        extent = reference.extent
        self.box = np.array([extent.min(axis=0), extent.max(axis=0)])  # around the piece
        usual = level_near(reference.size, COARSE_SIDE)
        self.coarse = max(level_near(tuple(np.ptp(extent, axis=0)), COARSE_SIDE), usual - 2)
        self.working = max(0, min(level_near(reference.size, WORKING_SIDE), self.coarse - 2))
        # Alignment is good to a few hundredths of a level's pixel, so a large picture needs finer levels.
        self.finest = max(min(self.working, 2), self.working - 2)
        pyramid = Pyramid(reference.rgb)
        self.greys = {level: pyramid[level] for level in range(self.finest, self.coarse + 1)}
        self.zones = {level: reference.zone_mask(size_of(grey)) for level, grey in self.greys.items()}
        self._levels: dict[int, TemplateLevel] = {}

    def __getitem__(self, level: int) -> TemplateLevel:
        if level not in self._levels:
            self._levels[level] = _prepare(self.greys[level], self.zones[level], level)
        return self._levels[level]


@lru_cache(maxsize=32)
def template_of(reference: Reference) -> Template:
    return Template(reference)


def align(
    template: Template,
    photo: Pyramid,
    start: np.ndarray,
    levels: Iterable[int],
    least_correlation: float = 0.1,
) -> np.ndarray | None:
    """The homography from the reference to the photograph, or None if there is none near `start`."""
    homography, moved = start, np.zeros(len(MOVES))
    for level in (template[index] for index in levels):
        grey, in_view = photo.view(homography @ level.to_reference, level.size)
        warp, moved, correlation = _descend(level, detail_of(grey), in_view, moved)
        homography = homography @ level.to_reference @ warp @ np.linalg.inv(level.to_reference)
        if correlation < least_correlation or not is_plausible(homography, template.reference.size):
            return None
    return homography / homography[2, 2]


def is_plausible(homography: np.ndarray, size: Size) -> bool:
    """Whether a camera could see a flat piece so: not mirrored, squashed or steeply tilted."""
    corners = corners_of(size)
    depths = corners @ homography[2, :2] + homography[2, 2]
    if not np.isfinite(homography).all() or depths.min() * depths.max() <= 0:
        return False
    linear = jacobians(homography, corners)
    stretches = np.linalg.svd(linear, compute_uv=False)
    return bool(
        (np.linalg.det(linear) > 0).all() and 1 / 16 < stretches.max() < min(1.8 * stretches.min(), 16)
    )


def _prepare(grey: np.ndarray, zone: np.ndarray, level: int) -> TemplateLevel:
    detail = detail_of(grey)
    across, down = (cv2.Sobel(detail, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    strength = cv2.magnitude(across, down) * zone
    inner = np.zeros(grey.shape, bool)
    inner[1:-1, 1:-1] = strength[1:-1, 1:-1] > 0.3 * strength.max()
    chosen = np.flatnonzero(inner)
    if len(chosen) > MOST_POINTS:  # by the golden ratio, since an even stride falls in step with a pattern
        chosen = chosen[np.sort(np.arange(MOST_POINTS) * 0.6180339887 % 1 * len(chosen)).astype(int)]
    rows, columns = np.divmod(chosen, grey.shape[1])

    width, height = size_of(grey)
    radius = np.hypot(width, height) / 2
    x, y = (columns + 0.5 - width / 2) / radius, (rows + 0.5 - height / 2) / radius
    dx, dy = across.flat[chosen] * radius, down.flat[chosen] * radius
    # A move displaces the point (x, y, 1). A change in its third coordinate pulls the point inwards.
    gradients, points = [dx, dy, -(dx * x + dy * y)], [x, y, np.ones_like(x)]
    slopes = np.einsum("ip,mij,jp->mp", gradients, MOVES, points)
    return TemplateLevel(
        from_level(level),
        scaling(1 / radius, 1 / radius) @ shifting(-width / 2, -height / 2),
        detail * zone,
        np.stack([columns, rows], axis=1).astype(np.float32)[None],
        detail.flat[chosen],
        slopes.astype(np.float32, order="C"),
    )


def _descend(
    level: TemplateLevel, detail: np.ndarray, in_view: np.ndarray, moved: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The warp from the level's pixels into `detail`, the moves made so far, and the points' correlation."""
    warp = np.eye(3)
    columns, rows = level.points[0].astype(int).T
    seen = in_view[rows, columns].astype(np.float32)
    count = float(seen.sum())
    if count < 2 * len(MOVES):
        return warp, moved, 0.0
    values = level.values * seen
    to_unit = level.to_unit @ shifting(0.5, 0.5)
    from_unit = np.linalg.inv(to_unit)
    for _ in range(MOST_STEPS):
        places = cv2.perspectiveTransform(level.points, warp)
        found = cv2.remap(detail, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0] * seen
        # Other light and blur weaken the detail that the two share, and each step with it.
        gain = max(float(found @ values / (values @ values + 1e-6)), 0.3)
        residuals = found - gain * values
        spread = float(np.abs(residuals).sum()) / count + 0.02
        weighted = level.slopes * (seen / (1 + (residuals / (2 * spread)) ** 2))
        prior = PIXELS_PER_SAMPLE * (spread / USUAL_MOVES) ** 2
        step = np.linalg.solve(
            weighted @ level.slopes.T + np.diag(prior), weighted @ residuals / gain - prior * moved
        )
        moved = moved + step
        warp = warp @ from_unit @ (np.eye(3) - (step @ MOVES.reshape(8, 9)).reshape(3, 3)) @ to_unit
        if np.abs(step).max() * from_unit[0, 0] < 0.03:
            break
    correlation = found @ values / np.sqrt((found @ found) * (values @ values) + 1e-6)
    return shifting(0.5, 0.5) @ warp @ shifting(-0.5, -0.5), moved, float(correlation)
