"""The five kinds of part, as signed distances to their surfaces.

Points are arrays of shape (3, ...): x to the right, y towards the viewer and z up from the plate.
The unit is the radius of the part's footprint. `variant`, from 0 to 1, turns or stretches the part.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Shape = Callable[[np.ndarray, float], np.ndarray]


def tapped_hole(points: np.ndarray, variant: float) -> np.ndarray:
    radius = _radius(points)
    return _bored_plate(radius, points[2], 0.74 + _thread(points, 0.26, variant), thickness=0.9 + variant / 3)


def plain_bore(points: np.ndarray, variant: float) -> np.ndarray:
    return _bored_plate(_radius(points), points[2], 0.9 - 0.08 * variant, thickness=0.55)


def nut(points: np.ndarray, variant: float) -> np.ndarray:
    """A screw fitted correctly: its tip shows in a hexagon nut, on a washer."""
    x, y, z = points
    radius, top = _radius(points), 0.72
    turns = [(variant + side) * np.pi / 3 for side in range(3)]
    flats = np.max([abs(x * float(np.cos(turn)) + y * float(np.sin(turn))) for turn in turns], axis=0)
    body = _chamfered(flats - 0.72, z - top, 0.02)
    body = np.maximum(body, 0.5 * (radius - 0.68) + 0.87 * (z - top))  # the cone that rounds its corners
    body = _chamfered(body, 0.43 - radius, 0.05)
    tip = _chamfered(radius - 0.36 - _thread(points, 0.17, variant), z - 0.85 - 0.25 * variant, 0.07)
    return np.minimum(np.minimum(body, tip), _chamfered(radius - 1, z - 0.13, 0.04))


def bolt(points: np.ndarray, variant: float) -> np.ndarray:
    """A screw fitted the wrong way round: its bare thread stands out of the plate."""
    radius, z = _radius(points), points[2]
    shank = _chamfered(radius - 0.62 - _thread(points, 0.3, variant), z - 2.3 - 0.6 * variant, 0.09)
    return np.minimum(shank, _chamfered(radius - 1, z - 0.16, 0.06))


def rivet(points: np.ndarray, variant: float) -> np.ndarray:
    radius, z, rise = _radius(points), points[2], 0.42 + 0.2 * variant
    sphere = (1 + rise**2) / (2 * rise)
    dome = np.sqrt(radius**2 + (z + sphere - rise) ** 2) - sphere
    if variant > 0.5:
        return dome
    mandrel_hole = np.maximum(radius - 0.24, rise - 0.3 - z)
    return _chamfered(dome, -mandrel_hole, 0.05)


class PartKind(NamedTuple):
    shape: Shape
    long_side: tuple[int, int]  # the range, in pixels
    is_opening: bool = False


KINDS = {
    "hole": PartKind(tapped_hole, (40, 48), is_opening=True),
    "bighole": PartKind(plain_bore, (62, 76), is_opening=True),
    "nut": PartKind(nut, (50, 62)),
    "bolt": PartKind(bolt, (60, 80)),
    "rivet": PartKind(rivet, (40, 50)),
}


def _radius(points: np.ndarray) -> np.ndarray:
    return np.sqrt(points[0] ** 2 + points[1] ** 2)


def _chamfered(first: np.ndarray, second: np.ndarray, size: float) -> np.ndarray:
    """What two solids share, with the edge between them cut off."""
    return np.maximum(np.maximum(first, second), (first + second + size) * 0.707)


def _thread(points: np.ndarray, pitch: float, phase: float) -> np.ndarray:
    """How far a V thread stands out from its mean radius."""
    x, y, z = points
    turns = z / pitch + np.arctan2(y, x) / (2 * np.pi) + phase
    return (abs(turns - np.floor(turns) - 0.5) - 0.25) * 1.4 * pitch


def _bored_plate(radius: np.ndarray, z: np.ndarray, bore: np.ndarray | float, thickness: float) -> np.ndarray:
    countersink = (1 + z - radius) * 0.707
    return np.maximum(np.maximum(z, -thickness - z), np.maximum(bore - radius, countersink))
