"""Finding the one piece on a table or belt, with no reference, and cutting it out upright."""

import io
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from partsight.geometry.homography import (
    Size,
    coverage,
    halved,
    resizing,
    sample,
    sample_smoothly,
    scale_at,
    shifting,
    size_of,
    transform,
    turning,
)
from partsight.geometry.silhouette import SQUARE, Silhouette, blobs, main_centre
from partsight.geometry.template import Template

LEAST_PRESENT, NOTHING = 0.5, 0.1  # of the typical piece's silhouette
SECOND_PIECE = 0.4  # of its area
FADE = 7  # px over which the belt fades out


@dataclass(frozen=True, eq=False)
class Piece:
    """As it was found in one frame."""

    to_frame: np.ndarray  # from the unit square over its window to the one over the frame
    degrees: float  # clockwise, from the template
    beyond: float  # how far it runs out of the frame, as a share of its length
    strays: np.ndarray  # a map of the frame: the area of each thing beside it, as a share of its own
    belt: np.ndarray  # colour

    def turn_from(self, degrees: float) -> float:
        return abs((self.degrees - degrees + 180) % 360 - 180)

    def to_view(self, frame: Size, view: Size) -> np.ndarray:
        return resizing((1, 1), view) @ np.linalg.inv(self.to_frame) @ resizing(frame, (1, 1))

    def map_to_frame(self, cells: np.ndarray, frame: Size) -> np.ndarray:
        """A coarse map over the window, as one over the frame. Beyond the window it is 0."""
        cells = cells.repeat(2, axis=0).repeat(2, axis=1)  # so that no cell falls between the new ones
        cells_per_px = scale_at(self.to_view(frame, size_of(cells)), np.zeros(2))
        width, height = (max(1, round(side * cells_per_px)) for side in frame)
        to_cells = shifting(-0.5, -0.5) @ self.to_view((width, height), size_of(cells)) @ shifting(0.5, 0.5)
        return cv2.warpAffine(
            cells, to_cells[:2], (width, height), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        )


@dataclass(frozen=True, eq=False)
class PieceFinder:
    """Its maps are in pixels of the small copy, with the piece as it usually lies."""

    size: np.ndarray  # the width and height of that copy of the frame
    threshold: np.ndarray  # of the contrast with the belt
    mean: np.ndarray  # of the template
    variance: np.ndarray
    core: np.ndarray  # a mask of what nearly every good piece covers
    body: np.ndarray  # of wherever one reaches
    zone: np.ndarray  # and of what is judged: its convex hull, with a margin
    window: np.ndarray  # from the unit square to a rectangle around that

    def find(self, frame: np.ndarray, degrees: float = 0) -> Piece | None:
        """`degrees` is the likeliest turn. None if nothing like the piece lies there."""
        size, threshold = self._size, float(self.threshold)
        silhouette = Silhouette.of(frame, size)
        if (centre := main_centre(mask := silhouette.mask(threshold))) is None:
            return None
        pose = self._template.align(silhouette.shape(threshold), centre, np.radians(degrees))
        to_small = placing(pose, size_of(self.core))
        core, zone = (sample(each, np.linalg.inv(to_small), size) for each in (self.core, self.zone))
        if (mask & core).sum() < LEAST_PRESENT * self.core.sum():
            return None
        hull, things = transform(to_small, self._hull), cv2.connectedComponents(mask * (zone == 0))[1]
        return Piece(
            resizing(size, (1, 1)) @ to_small @ self.window,
            float(np.degrees(pose[2]) + 180) % 360 - 180,
            float(max(-hull.min(), (hull - size).max(), 0) / np.ptp(self._hull, axis=0).max()),
            (np.bincount(things.ravel())[things] * (things > 0) / self.core.sum()).astype(np.float32),
            silhouette.belt,
        )

    def sees_nothing(self, frame: np.ndarray) -> bool:
        mask = Silhouette.of(frame, self._size).mask(float(self.threshold))
        return bool(blobs(mask)[0].max(initial=0) < NOTHING * self.core.sum())

    def covered(self, piece: Piece, frame: Size) -> np.ndarray:
        """A mask of the frame, which is 1 on the piece."""
        return sample(self.core, self.window @ piece.to_view(frame, (1, 1)), frame)

    def cut_out(self, frame: np.ndarray, piece: Piece, size: Size) -> np.ndarray:
        """The upright piece. Its margin is cleared of dust and marks, and beyond that the belt is plain."""
        to_frame = np.linalg.inv(piece.to_view(size_of(frame), size))
        view, half = sample_smoothly(frame, to_frame, size), (size[0] // 2, size[1] // 2)
        small = cv2.resize(view, half, interpolation=cv2.INTER_AREA)
        swept = cv2.resize(cv2.medianBlur(halved(small, 1), 5), half)
        body, zone = (
            sample(each, self.window @ resizing(half, (1, 1)), half) for each in (self.body, self.zone)
        )
        zone &= coverage(size_of(frame), to_frame @ resizing(half, size), half)
        # What stands out and touches the piece is a burr or a bent pin, however thin.
        marked = cv2.absdiff(small, swept).max(axis=2) > self.threshold / 2
        parts = cv2.connectedComponents(body | marked)[1]
        kept = cv2.dilate(np.isin(parts, np.unique(parts[body > 0]), kind="table").view(np.uint8), SQUARE)
        belt = _blended(swept, np.full_like(swept, piece.belt.round()), zone, FADE)
        return _blended(view, cv2.resize(belt, size), kept, 3)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, **{each.name: getattr(self, each.name) for each in fields(self)})
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**np.load(io.BytesIO(content)))

    @property
    def _size(self) -> Size:
        return int(self.size[0]), int(self.size[1])

    @cached_property
    def _template(self) -> Template:
        return Template(self.mean, self.variance)

    @cached_property
    def _hull(self) -> np.ndarray:
        return cv2.convexHull(cv2.findNonZero(self.body)).reshape(-1, 2) + 0.5


def _blended(front: np.ndarray, back: np.ndarray, mask: np.ndarray, fade: int) -> np.ndarray:
    share = cv2.resize(cv2.blur(mask.astype(np.float32), (fade, fade)), size_of(front))
    return cv2.blendLinear(front, back, share, 1 - share)


def placing(pose: np.ndarray, template: Size) -> np.ndarray:
    """From the template's pixels to those of the small copy."""
    return shifting(*pose[:2]) @ turning(np.degrees(pose[2])) @ shifting(-template[0] / 2, -template[1] / 2)
