"""A piece and its reference in one place and one light, as the networks read them."""

import math

import cv2
import numpy as np

from partsight.geometry.difference import table_is_clear
from partsight.geometry.fit import Fit
from partsight.geometry.homography import Size, coverage, resizing, size_of
from partsight.geometry.references import Reference
from partsight.geometry.relighting import light_between, lit_zone

SAMPLES = 1600  # pixels from which the light is fitted
UPRIGHT_PIXELS = 600_000  # more than a patch memory reads
LEAST_CHANGE = 3  # grey levels, under which a picture is left in its own light
SEAM = 0.01  # of the zone's length


def paired(frame: np.ndarray, fit: Fit) -> np.ndarray:
    """(H, W, 6): the frame, and the reference as it would look there, in that place and light.

    `frame` is the located photograph at any size. Beyond the reference, it is paired with itself.
    """
    reference, covered = fit.warp_reference(size_of(frame)), fit.covered(size_of(frame))
    if covered.all():
        return cv2.merge([frame, _lit_like(reference, frame, covered)])
    return cv2.merge([frame, cv2.copyTo(_lit_like(reference, frame, covered), covered, frame.copy())])


def upright_size(reference: Reference, most_pixels: float = UPRIGHT_PIXELS) -> Size:
    scale = min(1, math.sqrt(most_pixels / math.prod(reference.size)))
    return max(1, round(scale * reference.size[0])), max(1, round(scale * reference.size[1]))


def upright(rgb: np.ndarray, fit: Fit, most_pixels: float = UPRIGHT_PIXELS) -> np.ndarray:
    """The converse: the piece in its reference's place and light.

    The reference fills in whatever is out of view, and the table if there are only marks on it.
    """
    size = upright_size(fit.reference, most_pixels)
    reference = cv2.resize(fit.reference.halved(int(math.log2(fit.reference.size[0] / size[0]))), size)
    seen = coverage(fit.photo_size, fit.homography @ resizing(size, fit.reference.size), size)
    piece = fit.warp_photo(rgb, size)
    if not table_is_clear(rgb, fit):
        return cv2.copyTo(_lit_like(piece, reference, seen), seen, reference)
    zone = fit.reference.zone_mask(size)
    # One table fades into the other, since a seam would be an anomaly.
    depth = cv2.distanceTransform(zone, cv2.DIST_L2, 3) / (SEAM * max(cv2.boundingRect(zone)[2:]))
    share = np.minimum(depth, seen, dtype=np.float32)
    piece = _lit_like(piece, reference, seen & lit_zone(fit.reference, size))
    return cv2.blendLinear(piece, reference, share, 1 - share)


def with_reference(frame: np.ndarray, fit: Fit) -> np.ndarray:
    """The frame as it would look with the reference in the piece's place, and in the reference's light."""
    reference, covered = fit.warp_reference(size_of(frame)), fit.covered(size_of(frame))
    return cv2.copyTo(reference, covered, _lit_like(frame, reference, covered).copy())


def halves(pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Copies of the piece and of its reference."""
    planes = cv2.split(pair)
    return cv2.merge(planes[:3]), cv2.merge(planes[3:])


def _lit_like(picture: np.ndarray, other: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """A picture in the light of another that is aligned with it where `shared` is not 0."""
    step = max(1, int(np.sqrt(cv2.countNonZero(shared) / SAMPLES)))
    if not shared[::step, ::step].any():
        return picture
    field, _, black = light_between(*(each[::step, ::step] for each in (picture, other, shared)))
    if 255 * np.abs(field - 1).max() + abs(black) < LEAST_CHANGE:
        return picture
    # In bytes, since a frame of floats takes several times as long.
    most = float(field.max())
    gains = cv2.resize((255 / most * field).round().astype(np.uint8), size_of(picture))
    lit = cv2.multiply(picture, gains, dst=gains, scale=most / 255)
    return cv2.add(lit, (black,) * 3, dst=lit)
