"""How a located piece differs from its reference, once light and small misalignment are allowed for.

Differences are in levels of 255, with the reference's white at 255. A side is that of a square with the
reference's area.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from partsight.geometry.alignment import WORKING_SIDE
from partsight.geometry.fit import Fit
from partsight.geometry.homography import Size, coverage, sample_smoothly, scaling, size_of
from partsight.geometry.pyramid import NOISE, band_of, beyond, level_near
from partsight.geometry.references import Reference
from partsight.geometry.relighting import lit_zone, relit

CELL = 4  # pixels of the working level, for each value of a measure
MOST_ORDINARY = 40  # levels by which all of a piece may differ, through shadows and sheen
MOST_ON_TABLE = 0.1  # of the piece's area; what is larger and stands out as it does may be a second piece

Allowance = dict[str, np.ndarray]  # for each measure, a map of how far pieces that were taught as good differ


class DifferenceLimits(BaseModel):
    """The most that a good piece differs. The defaults forbid large differences only."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    spot: PositiveFloat | None = None  # over a hundredth of the side, with no allowance for misalignment
    patch: PositiveFloat = 110  # over a sixteenth of the side
    area: PositiveFloat = 50  # over a fifth of the side
    hidden: PositiveFloat = 0.6  # share of such an area whose texture has gone, as under a cover
    cast: PositiveFloat = 1.6  # logarithm of the greatest gain of a channel over the least
    in_view: float = Field(default=1, ge=0, le=1)  # a share of the piece that is enough for a frame to show

    def or_looser(self, other: "DifferenceLimits") -> "DifferenceLimits":
        """For each measure, the limit that lets more pass."""
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in TIGHTEST}
        looser = {name: max(both) if all(both) else None for name, both in pairs.items()}
        return self.model_copy(update=looser | {"in_view": min(self.in_view, other.in_view)})


# Below these, the noise of one more photograph would be a fault.
TIGHTEST = {"spot": 20, "patch": 10, "area": 10, "hidden": 0.1, "cast": 0.4}


@dataclass(frozen=True)
class Difference:
    fit: Fit
    measures: dict[str, np.ndarray]  # a coarse map over the reference for each of the limits

    def over_reference(
        self, limits: DifferenceLimits | None = None, allowed: Allowance | None = None
    ) -> np.ndarray:
        """A coarse map over the reference, on which 1 is the limit."""
        most, taught = dict(limits or DifferenceLimits()), allowed or {}
        heats = [
            each / np.maximum(most[name], taught.get(name, 0))
            for name, each in self.measures.items()
            if most[name]
        ]
        return np.max(heats, axis=0).astype(np.float32)

    def heat(self, limits: DifferenceLimits | None = None) -> np.ndarray:
        """The same over the whole photograph."""
        return self.fit.map_to_photo(self.over_reference(limits))


def compare(rgb: np.ndarray, fit: Fit, ignored: Sequence[np.ndarray] = ()) -> Difference:
    """Nothing differs within the `ignored` outlines, which are in the photograph's pixels."""
    return Difference(fit, _measures(rgb, fit, ignored))


def table_is_clear(rgb: np.ndarray, fit: Fit) -> bool:
    """Whether the reference has table around its piece, on which the photograph shows no more than marks."""
    return fit.reference.zone is not None and _is_clear(_prepared(fit.reference), *_aligned(rgb, fit))


def grid_of(reference: Reference) -> Size:
    """The columns and rows of every map over a reference."""
    width, height = size_of(_prepared(reference).rgb)
    return width // CELL, height // CELL


@dataclass(frozen=True)
class _Prepared:
    rgb: np.ndarray  # at the working level
    step: int  # pixels of the reference for each of its own
    white: float
    texture: np.ndarray
    zone: np.ndarray


@lru_cache(maxsize=32)
def _prepared(reference: Reference) -> _Prepared:
    times = level_near(reference.size, WORKING_SIDE)
    rgb = cv2.GaussianBlur(reference.halved(times), (3, 3), 0)
    zone = reference.zone_mask(size_of(rgb))
    white = max(float(np.percentile(rgb[::2, ::2].max(axis=2)[zone[::2, ::2] > 0], 99.5)), 64)
    return _Prepared(rgb, 2**times, white, _texture(rgb), zone)


def _aligned(rgb: np.ndarray, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The photograph as the prepared reference lies, and a mask of where it reaches."""
    reference = _prepared(fit.reference)
    size, to_photo = size_of(reference.rgb), fit.homography @ scaling(reference.step, reference.step)
    photo = cv2.GaussianBlur(sample_smoothly(rgb, to_photo, size), (3, 3), 0)
    return photo, cv2.erode(coverage(fit.photo_size, to_photo, size), np.ones((5, 5), np.uint8))


def _is_clear(reference: _Prepared, photo: np.ndarray, in_view: np.ndarray) -> bool:
    if reference.zone.all():
        return False
    expected = relit(reference.rgb, photo, in_view).expected
    ours, theirs, zone, seen = (each[::2, ::2] for each in (expected, photo, reference.zone, in_view))
    # The piece's own contrast is the standard, so a pale second piece counts like a bright one.
    contrast = abs(ours[zone > 0] - np.array(cv2.mean(expected, 1 - reference.zone)[:3])).max(axis=1)
    level = np.sqrt(np.mean(contrast**2)) / 2
    strange = cv2.absdiff(ours, theirs)[seen > zone].max(axis=1) > level
    return bool(strange.sum() < MOST_ON_TABLE * (contrast > level).sum())


def _measures(rgb: np.ndarray, fit: Fit, ignored: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    reference, (photo, in_view) = _prepared(fit.reference), _aligned(rgb, fit)
    lit, share = in_view, 1.0
    if _is_clear(reference, photo, in_view):
        zone = lit_zone(fit.reference, size_of(photo))
        in_view, lit, share = in_view & reference.zone, in_view & zone, zone.mean()
    light = relit(reference.rgb, photo, lit, share)
    for outline in filter(len, ignored):
        corners = (fit.to_reference(outline) / reference.step).round().astype(np.int32)
        in_view = cv2.fillPoly(in_view.copy(), [corners], (0,))
    # A channel that the light has starved is not amplified with its noise.
    weights = 255 / reference.white / np.maximum(light.gains, light.brightness)

    def strongest(difference: np.ndarray) -> np.ndarray:
        channels = zip(cv2.split(difference), weights.tolist(), strict=True)
        return (
            np.max([cv2.convertScaleAbs(each, alpha=weight) for each, weight in channels], axis=0) * in_view
        )

    plain = cv2.blur(strongest(cv2.absdiff(photo, light.expected)), (3, 3))
    excess = strongest(beyond(photo, light.expected))
    ordinary = min(float(np.percentile(excess[::4, ::4][lit[::4, ::4] > 0], 75)), MOST_ORDINARY)
    energy, seen = _cells(np.square(excess, dtype=np.float32)), _cells(in_view.astype(np.float32)) > 0.99
    return {
        "spot": _cells(cv2.dilate(plain, np.ones((CELL + 1, CELL + 1), np.uint8)), cv2.INTER_NEAREST_EXACT),
        "patch": (np.sqrt(_mean_over(energy, 1 / 16)) - ordinary).clip(0) * seen,
        "area": (np.sqrt(_mean_over(energy, 1 / 5)) - 1.2 * ordinary).clip(0) * seen,
        "hidden": _mean_over(_hidden(reference.texture, _texture(photo), seen), 1 / 5) * seen,
        "cast": np.float32(light.cast) * seen,
    }


def _texture(rgb: np.ndarray) -> np.ndarray:
    band = band_of(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    return cv2.blur(_cells(band * band), (3, 3)).clip(0)


def _hidden(ours: np.ndarray, theirs: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """1 where the photograph keeps far less of the reference's texture than it does elsewhere."""
    textured = seen & (ours > (NOISE / 2) ** 2)
    usual = np.median(theirs[textured] / ours[textured]) if textured.any() else 0
    return (textured & (theirs < 0.1 * usual * ours)).astype(np.float32)


def _cells(image: np.ndarray, interpolation: int = cv2.INTER_AREA) -> np.ndarray:
    rows, columns = (side // CELL for side in image.shape)
    return cv2.resize(image, (columns, rows), interpolation=interpolation).astype(np.float32)


def _mean_over(cells: np.ndarray, share_of_side: float) -> np.ndarray:
    window = 2 * int(np.sqrt(cells.size) * share_of_side / 2) + 1
    return cv2.blur(cells, (window, window)).clip(0)
