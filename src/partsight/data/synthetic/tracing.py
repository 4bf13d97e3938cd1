"""Ray tracing a part's shape. That is slow, so each view is traced once and then lit many times.

The camera is orthographic and looks down at a slant, so a round hole is 4 wide to about 3 high.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from partsight.data.synthetic.shapes import KINDS

FORESHORTENING = 0.78
RISE = math.sqrt(1 - FORESHORTENING**2)  # how far up the picture a unit of height reaches
TO_CAMERA = np.array([0, RISE, FORESHORTENING], np.float32)[:, None]

VARIANTS = 4
LAMPS = ((-0.66, -0.27, 0.7), (-0.66, 0.27, 0.7), (0.69, 0.18, 0.7), (0.62, -0.36, 0.7))  # directions

SAMPLES_PER_RADIUS = 56  # finer than any part is drawn, which smooths its edges
SHADOW_REACH = 4.5  # in radii
SHADOW_SAMPLES = 112

Distance = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class TracedPart:
    """What the camera sees of a part, cropped tight. N is the number of samples on the part."""

    mask: np.ndarray  # (H, W) bool
    foot: tuple[float, float]  # where the part's axis meets the plate, as shares of W and H
    points: np.ndarray  # (3, N)
    normals: np.ndarray  # (3, N)
    openness: np.ndarray  # (N,) 0 deep in a crevice or right through a hole, 1 in the open


@cache
def view(kind: str, variant: int) -> TracedPart:
    distance, is_opening = _solid(kind, variant), KINDS[kind].is_opening
    step = 1 / SAMPLES_PER_RADIUS
    top = -1 if is_opening else -2.6
    down, across = np.mgrid[top + step / 2 : 1 : step, -1 + step / 2 : 1 : step].astype(np.float32)
    on_plate = np.stack([across, down / FORESHORTENING, np.zeros_like(down)]).reshape(3, -1)

    # Each ray's distance from the plate, towards the camera.
    along = np.full(on_plate.shape[1], 0 if is_opening else 4, np.float32)
    far = -2.0 if is_opening else 0.0
    moving = np.arange(len(along))
    for _ in range(80):
        gap = distance(on_plate[:, moving] + TO_CAMERA * along[moving])
        along[moving] -= 0.75 * gap  # short steps, since a thread's distance is overestimated
        moving = moving[(gap > 0.002) & (along[moving] > far)]
    hit = along > far

    on_part = np.hypot(on_plate[0], on_plate[1]) < 1 if is_opening else hit
    points = (on_plate + TO_CAMERA * along)[:, on_part]
    nudges = 0.01 * np.eye(3, dtype=np.float32)[..., None]
    normals = np.stack([distance(points + nudge) - distance(points - nudge) for nudge in nudges])
    normals /= np.linalg.norm(normals, axis=0) + 1e-9
    openness = np.mean([distance(points + normals * reach) / reach for reach in (0.06, 0.15, 0.3)], axis=0)
    openness = openness.clip(0, 1) * np.exp(1.1 * points[2].clip(max=0)) * hit[on_part]

    mask = on_part.reshape(down.shape)
    rows, columns = np.nonzero(mask)
    mask = mask[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    foot = (1 / step - columns.min()) / mask.shape[1], (-top / step - rows.min()) / mask.shape[0]
    return TracedPart(mask, foot, points, normals, openness)


@cache
def light_on_part(kind: str, variant: int, lamp: int) -> np.ndarray:
    """The share of the lamp that each sample of the view sees, shape (N,)."""
    seen = view(kind, variant)
    return _lamp_share(_solid(kind, variant), seen.points + 0.04 * seen.normals, lamp)


@cache
def light_on_plate(kind: str, variant: int, lamp: int) -> np.ndarray:
    """The share of all light that reaches the plate around a part: a square map, seen from above."""
    distance = _solid(kind, variant)
    line = np.linspace(-SHADOW_REACH, SHADOW_REACH, SHADOW_SAMPLES, dtype=np.float32)
    points = np.stack(np.meshgrid(line, line, np.zeros(1, np.float32))).reshape(3, -1)
    from_room = 1 - 0.75 * np.exp(-4.5 * distance(points).clip(min=0))
    share = from_room * (0.3 + 0.7 * _lamp_share(distance, points, lamp))
    return share.reshape(SHADOW_SAMPLES, SHADOW_SAMPLES)


def _solid(kind: str, variant: int) -> Distance:
    return lambda points: KINDS[kind].shape(points, (variant + 0.5) / VARIANTS)


def _lamp_share(distance: Distance, points: np.ndarray, lamp: int) -> np.ndarray:
    # A near miss counts in part, and more so further away, which gives the shadow its soft edge.
    to_lamp = np.array(LAMPS[lamp], np.float32)[:, None]
    reaches = np.geomspace(0.08, 4, 24).tolist()
    clearance = np.min([distance(points + reach * to_lamp) / reach for reach in reaches], axis=0)
    share = (0.6 + 4.5 * clearance).clip(0, 1)
    return share * share * (3 - 2 * share)
