"""The part of a piece that a rule covers: a rectangle or a polygon, in pixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np

from partsight.geometry.polygons import area, clipped

MOST_CORNERS = 1000
FARTHEST = 1e7  # px; float32 still tells one pixel from the next there
FORMS = "[left, top, right, bottom], or three or more corners [[x, y], ...], in pixels"


@dataclass(frozen=True)
class Region:
    corners: tuple[tuple[float, float], ...]
    is_rectangle: bool = False

    @classmethod
    def parse(cls, given: Any) -> Self:
        """From either of the `FORMS`."""
        if _are_numbers(given, 4):
            left, top, right, bottom = given
            region = cls(((left, top), (right, top), (right, bottom), (left, bottom)), is_rectangle=True)
            sound = left < right and top < bottom
        elif isinstance(given, list) and len(given) > MOST_CORNERS:
            raise ValueError(f"region has {len(given)} corners, and the limit is {MOST_CORNERS}")
        elif isinstance(given, list) and len(given) >= 3 and all(_are_numbers(each, 2) for each in given):
            region = cls(tuple((x, y) for x, y in given))
            if _crosses_itself(region.outline):
                raise ValueError(f"the sides of region {given} cross. Give its corners in order around it")
            sound = area(region.outline) > 0
        else:
            raise ValueError(f"region is {given!r}. It must be {FORMS}")
        if not sound or region.outline.max(axis=0).min() <= 1:  # fractions of the frame
            raise ValueError(f"region {given} must be {FORMS}")
        return region

    @cached_property
    def outline(self) -> np.ndarray:
        return np.array(self.corners, float)

    def __str__(self) -> str:
        (left, top), (right, bottom) = self.outline.min(axis=0), self.outline.max(axis=0)
        bounds = f"[{left:g}, {top:g}, {right:g}, {bottom:g}]"
        return bounds if self.is_rectangle else f"the polygon within {bounds}"

    def contains(self, points: np.ndarray) -> np.ndarray:
        """For each of (N, 2) points. The edges belong to the region."""
        inside = ((points >= self.outline.min(axis=0)) & (points <= self.outline.max(axis=0))).all(axis=1)
        if not self.is_rectangle:
            contour = self.outline.astype(np.float32)
            inside[inside] = [cv2.pointPolygonTest(contour, xy, False) >= 0 for xy in points[inside].tolist()]
        return inside

    def within(self, size: tuple[int, int]) -> np.ndarray:
        """The outline of the part that lies in a picture of this width and height."""
        return clipped(self.outline, (0, 0, *size))

    def share_within(self, size: tuple[int, int]) -> float:
        return area(self.within(size)) / area(self.outline)

    def covers(self, size: tuple[int, int]) -> bool:
        """Whether it leaves nothing of such a picture, but for a last row and column."""
        return area(self.within(size)) >= (size[0] - 1) * (size[1] - 1)


def _are_numbers(given: Any, count: int) -> bool:
    return (
        isinstance(given, list)
        and len(given) == count
        and all(type(each) in (int, float) and abs(each) <= FARTHEST for each in given)
    )


def _crosses_itself(outline: np.ndarray) -> bool:
    """As corners in reading order do, which would leave half of the intended area unruled."""
    starts, ends = outline, np.roll(outline, -1, axis=0)
    along = (ends - starts)[:, None]

    def side_of(points: np.ndarray) -> np.ndarray:
        offsets = points - starts[:, None]
        return along[..., 0] * offsets[..., 1] - along[..., 1] * offsets[..., 0]

    straddles = side_of(starts) * side_of(ends) < 0
    return bool((straddles & straddles.T).any())
