"""Where a reference lies in a photograph."""

from dataclasses import dataclass, replace

import numpy as np

from partsight.geometry.homography import (
    Size,
    corners_of,
    coverage,
    halvings_for,
    jacobians,
    resizing,
    sample,
    sample_smoothly,
    scale_at,
    scaling,
    shifting,
    size_of,
    transform,
    transform_boxes,
)
from partsight.geometry.polygons import area, clipped
from partsight.geometry.references import Reference


@dataclass(frozen=True)
class Pose:
    """Of a piece against its reference, at the reference's centre."""

    x: float  # how far that point has moved, in pixels
    y: float
    degrees: float  # clockwise on the screen, from -180 to 180
    scale: float


@dataclass(frozen=True, eq=False)
class Fit:
    reference: Reference
    homography: np.ndarray  # from the reference's pixels to the photograph's
    photo_size: Size
    similarity: float = 1.0  # how much of the detail in view agrees, from 0 to 1

    @classmethod
    def of_itself(cls, reference: Reference) -> "Fit":
        return cls(reference, np.eye(3), reference.size)

    def within(self, left: int, top: int, right: int, bottom: int) -> "Fit":
        """The same fit, in this part of the photograph."""
        homography = shifting(-left, -top) @ self.homography
        return replace(self, homography=homography, photo_size=(right - left, bottom - top))

    def turned(self, quarters: int) -> "Fit":
        """The same fit, in the photograph as `np.rot90` turns it."""
        homography, (width, height) = self.homography, self.photo_size
        for _ in range(quarters % 4):
            homography, width, height = [[0, 1, 0], [-1, 0, width], [0, 0, 1]] @ homography, height, width
        return replace(self, homography=homography, photo_size=(width, height))

    @property
    def pose(self) -> Pose:
        centre = np.divide(self.reference.size, 2)
        x, y = self.to_photo(centre) - centre
        (a, b), (c, d) = jacobians(self.homography, centre)
        degrees = np.degrees(np.arctan2(c - b, a + d))
        return Pose(float(x), float(y), float(degrees), scale_at(self.homography, centre))

    @property
    def outline(self) -> np.ndarray:
        """The reference's corners in the photograph."""
        return self.to_photo(corners_of(self.reference.size))

    @property
    def stretches(self) -> np.ndarray:
        """The sides and diagonals of the piece, each over its length in the reference."""
        extent = self.reference.extent
        corners = extent.min(axis=0) + corners_of(np.ptp(extent, axis=0))
        starts, ends = np.triu_indices(4, 1)
        ours, theirs = (
            np.hypot(*(each[starts] - each[ends]).T) for each in (corners, self.to_photo(corners))
        )
        return theirs / ours

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        return transform(self.homography, points)

    def to_reference(self, points: np.ndarray) -> np.ndarray:
        return transform(np.linalg.inv(self.homography), points)

    def boxes_to_photo(self, boxes: np.ndarray) -> np.ndarray:
        return transform_boxes(self.homography, boxes)

    def boxes_to_reference(self, boxes: np.ndarray) -> np.ndarray:
        return transform_boxes(np.linalg.inv(self.homography), boxes)

    def share_in_view(self, polygon: np.ndarray | None = None) -> float:
        """How much of a polygon in the reference's pixels, or else of the piece, the photograph shows."""
        whole = self.to_photo(self.reference.extent if polygon is None else polygon)
        return area(clipped(whole, (0, 0, *self.photo_size))) / max(area(whole), 1e-12)

    def warp_reference(self, size: Size | None = None, fill: np.ndarray | None = None) -> np.ndarray:
        """The reference as it lies in the photograph, or in the photograph resized to `size`.

        Where the reference does not reach, the result shows `fill`, or else the reference's edge.
        """
        size = size or self.photo_size
        to_reference = np.linalg.inv(self.homography) @ resizing(size, self.photo_size)
        times = halvings_for(scale_at(to_reference, np.divide(size, 2)))
        return sample(
            self.reference.halved(times), scaling(0.5**times, 0.5**times) @ to_reference, size, fill
        )

    def covered(self, size: Size) -> np.ndarray:
        """A mask of the photograph at this size, which is 1 where the reference lies."""
        to_reference = np.linalg.inv(self.homography) @ resizing(size, self.photo_size)
        return coverage(self.reference.size, to_reference, size)

    def map_to_photo(self, cells: np.ndarray) -> np.ndarray:
        """A coarse map over the reference, as one over the photograph. Beyond the reference it is 0."""
        cells = cells.repeat(2, axis=0).repeat(2, axis=1)  # so that interpolation keeps the height of a peak
        pitch = self.pose.scale * np.sqrt(np.prod(self.reference.size) / cells.size)
        width, height = (max(1, round(side / pitch)) for side in self.photo_size)
        to_reference = np.linalg.inv(self.homography) @ resizing((width, height), self.photo_size)
        to_cells = resizing(self.reference.size, size_of(cells)) @ to_reference
        return sample(cells, to_cells, (width, height), fill=np.zeros((height, width), np.float32))

    def warp_photo(
        self, rgb: np.ndarray, size: Size | None = None, fill: np.ndarray | None = None
    ) -> np.ndarray:
        """The photograph in the reference's pixels: the converse of `warp_reference`."""
        size = size or self.reference.size
        return sample_smoothly(rgb, self.homography @ resizing(size, self.reference.size), size, fill)
