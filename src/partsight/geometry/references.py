"""Reference photographs: one of a good piece for each design."""

import hashlib
import io
import os
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from PIL import Image

from partsight.errors import ImageError
from partsight.geometry.homography import Size, corners_of, halved, size_of
from partsight.geometry.polygons import area
from partsight.geometry.pyramid import band_of, level_near
from partsight.images import find_images, probe, read_content, read_rgb
from partsight.images.decoding import decode

ReferenceSource = str | os.PathLike | Sequence[str | os.PathLike]

THUMBNAIL = 32  # pixels on each side
LEAST_SIDE = 32
KEPT_BYTES = 256_000_000  # of files; any more are read again when they are needed
EXTENT_SIDE = 160  # at which the piece is told from the table
TABLE_STEP = 4  # levels between neighbouring pixels of a plain table, shading included
LEAST_SOLID = 0.5  # of its outline, that a piece fills; screws scattered over a plain panel fill less
SPECK = 0.02  # of the piece's area; anything larger on the table may be a part of it
MARGIN = 0.08  # of the piece's length: a bent pin or a burr lies outside the usual outline
FAINTEST_EDGE, OVER_TEXTURE = 1, 5  # in levels of the band, and times the table's own
HALO = 2  # pixels by which the band spreads an edge


class Reference:
    """One design. It is decoded on demand, so that thousands fit in memory."""

    def __init__(self, name: str, content: bytes, bit_depth: int = 8, *, path: Path | None = None) -> None:
        """`content` is the bytes of an image file. They are not kept if `path` says where they are."""
        self.name = name
        self.sha256 = hashlib.sha256(content).hexdigest()
        self.bit_depth = bit_depth
        self._source = path or content
        pixels, self.size, _ = decode(io.BytesIO(content), name, least_side=2 * THUMBNAIL)
        if min(self.size) < LEAST_SIDE:
            raise ImageError(
                f"{name}: {self.size[0]}x{self.size[1]} pixels are too few for a reference. "
                f"Give a photograph with at least {LEAST_SIDE} on each side."
            )
        self.thumbnail = thumbnail_of(cv2.cvtColor(read_rgb(pixels, bit_depth), cv2.COLOR_RGB2GRAY))

    @classmethod
    def from_rgb(cls, name: str, rgb: np.ndarray) -> Self:
        file = io.BytesIO()
        Image.fromarray(read_rgb(rgb)).save(file, "PNG", compress_level=1)
        return cls(name, file.getvalue())

    def __repr__(self) -> str:
        return f"Reference({self.name!r})"

    @property
    def content(self) -> bytes:
        if isinstance(self._source, bytes):
            return self._source
        content = self._source.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise ImageError(f"{self._source}: the reference has changed since it was opened. Start again.")
        return content

    @property
    def rgb(self) -> np.ndarray:
        """Shared with other callers: copy it before drawing on it."""
        return _decoded(self, 0)

    @cached_property
    def extent(self) -> np.ndarray:
        """The convex outline of a piece that has plain table all round it. Otherwise all of the picture."""
        return _extent_of(self)

    @cached_property
    def zone(self) -> np.ndarray | None:
        """The convex outline beyond which there is only table. None if there is no such table."""
        return _zone_of(self)

    def zone_mask(self, size: Size) -> np.ndarray:
        """Over the reference at this size: 0 on that table, and 1 elsewhere."""
        return np.ones(size[::-1], np.uint8) if self.zone is None else self.mask(self.zone, size)

    def mask(self, outline: np.ndarray, size: Size) -> np.ndarray:
        """Over the reference at this size: 1 within a convex outline."""
        corners = (16 * (outline * size / self.size - 0.5)).round().astype(np.int32)
        return cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), corners, 1, shift=4)

    def halved(self, times: int) -> np.ndarray:
        return _decoded(self, times)


class References(tuple[Reference, ...]):
    @property
    def digest(self) -> str:
        """Of the pictures alone: their names and order change nothing."""
        return hashlib.sha256("".join(sorted(each.sha256 for each in self)).encode()).hexdigest()


def open_references(source: ReferenceSource, bit_depth: int = 8) -> References:
    """From image files, or folders of them. A reference is named by its path inside its folder."""
    sources = [source] if isinstance(source, str | os.PathLike) else source
    files = {path: name for each in sources for path, name in _named_files(Path(each))}
    if not files:
        raise ImageError("No reference was given. Name a photograph of a good piece, or a folder of them.")
    if len(set(files.values())) < len(files):
        raise ImageError("Two references have the same name, so a record could not say which. Rename one.")
    references, total = [], 0
    for path, name in files.items():
        if not path.is_file() or path.stat().st_size > KEPT_BYTES:
            probe(path)  # says what is wrong with it, before it is read whole
        total += path.stat().st_size
        references.append(
            Reference(name, path.read_bytes(), bit_depth, path=path.resolve() if total > KEPT_BYTES else None)
        )
    return References(references)


def thumbnail_of(grey: np.ndarray) -> np.ndarray:
    return cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)


def _named_files(source: Path) -> Iterator[tuple[Path, str]]:
    if not source.is_dir():
        yield source, source.name
        return
    paths = find_images(source)
    if not paths:
        raise ImageError(f"{source}: no images. A folder of references holds one photograph for each design.")
    yield from ((path, path.relative_to(source).as_posix()) for path in paths)


def _extent_of(reference: Reference) -> np.ndarray:
    whole, times = corners_of(reference.size), level_near(reference.size, EXTENT_SIDE)
    small = cv2.GaussianBlur(reference.halved(times), (3, 3), 0)
    flooded = np.zeros(np.add(small.shape[:2], 2), np.uint8)
    cv2.floodFill(
        small, flooded, (0, 0), (0, 0, 0), (TABLE_STEP,) * 3, (TABLE_STEP,) * 3, cv2.FLOODFILL_MASK_ONLY | 4
    )
    count, labels, stats, _ = cv2.connectedComponentsWithStats(1 - flooded[1:-1, 1:-1])
    if count == 1:
        return whole
    areas = stats[1:, cv2.CC_STAT_AREA]
    piece = np.r_[False, areas > SPECK * areas.max()][labels]  # without specks of dust
    if piece[[0, -1]].any() or piece[:, [0, -1]].any():
        return whole
    hull = cv2.convexHull(np.argwhere(piece)[:, ::-1].astype(np.int32)).reshape(-1, 2) + 0.5
    return hull * 2**times if piece.sum() > LEAST_SOLID * area(hull) > 0.005 * piece.size else whole


def _zone_of(reference: Reference) -> np.ndarray | None:
    extent, corners = reference.extent, corners_of(reference.size)
    if np.array_equal(extent, corners):
        return None
    times = level_near(reference.size, EXTENT_SIDE)
    # The flood that finds the extent runs over a pale part. Its faint edges span an area, as a scratch does
    # not, and are sharp, as a shadow's are not.
    band = abs(band_of(reference.halved(times))).max(axis=2)
    table = reference.mask(extent, size_of(band)) == 0
    edges = band > max(FAINTEST_EDGE, OVER_TEXTURE * np.median(band[table]))
    contours, _ = cv2.findContours(edges.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hulls, least = map(cv2.convexHull, contours), SPECK * area(extent) / 4**times
    parts = (each for each in hulls if cv2.contourArea(each) - HALO * cv2.arcLength(each, True) > least)
    points = np.vstack([extent, *((each[:, 0] + 0.5) * 2**times for each in parts)])
    margin = MARGIN * np.linalg.norm(extent[:, None] - extent, axis=2).max()
    margin = max(margin - HALO * 2**times, margin / 2)  # the outlines already lie that far out
    around = margin * np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(16) * np.pi / 8])
    zone = cv2.convexHull((points[:, None] + around).reshape(-1, 2).astype(np.float32))[:, 0]
    return zone if any(cv2.pointPolygonTest(zone, tuple(each), False) < 0 for each in corners) else None


@lru_cache(maxsize=12)
def _decoded(reference: Reference, halvings: int) -> np.ndarray:
    if halvings:
        return halved(reference.rgb, halvings)
    return read_content(reference.content, reference.name, reference.bit_depth)
