"""Where a reference lies in a photograph."""

from dataclasses import dataclass, replace

import numpy as np

from partsight.geometry.homography import (
    Size,
    corners_of,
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

    def warp_map(self, cells: np.ndarray) -> np.ndarray:
        """A coarse map over the photograph, as one over the reference. Its peaks keep their height."""
        cells = cells.repeat(3, axis=0).repeat(3, axis=1)
        size = size_of(cells)
        to_cells = resizing(self.photo_size, size) @ self.homography @ resizing(size, self.reference.size)
        return sample(cells, to_cells, size, np.zeros_like(cells))

    def warp_photo(
        self, rgb: np.ndarray, size: Size | None = None, fill: np.ndarray | None = None
    ) -> np.ndarray:
        """The photograph in the reference's pixels: the converse of `warp_reference`."""
        size = size or self.reference.size
        return sample_smoothly(rgb, self.homography @ resizing(size, self.reference.size), size, fill)
