"""The training images as the anomaly model reads them, with the measures of their frames."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from partsight.data.dataset import Sample
from partsight.data.side_by_side import side_by_side
from partsight.geometry.fit import Fit
from partsight.geometry.homography import Size, resizing, shrink, transform_boxes
from partsight.geometry.pairing import upright
from partsight.images import read_rgb
from partsight.inspection.rule_set import RuleSet
from partsight.models.anomaly.features import CELL
from partsight.runtime.anomaly_memory import Look, blanked
from partsight.runtime.exposure import Light, light_of
from partsight.runtime.frame_check import measure
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches.photometric import relight

SHIFTS = (1, 1), (1, 0), (0, 1)  # half cells across and down
LEAST_CELLS = 4  # along a side
MOST_ENLARGEMENT = 1.5
SMALL_SIDE = 384


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray
    group: int  # equal for copies of a photograph, and for one lot or video
    held_out: bool  # on the validation side
    is_variant: bool = False  # a shifted or relit copy, which is remembered but sets no limit


@dataclass(frozen=True)
class Reader:
    """Gives a training image as the memory will be given its like."""

    preprocessing: Preprocessing
    fits: Mapping[Path, Fit] = field(default_factory=dict)
    upright: bool = False  # whether a located piece is put in its reference's pose and light
    ignoring: RuleSet = field(default_factory=RuleSet)

    def photograph(self, sample: Sample) -> np.ndarray:
        return self.both(sample)[1]

    def both(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """As the frame check is given it, and with the ignored areas blank."""
        rgb, fit = read_rgb(sample.path, self.preprocessing.bit_depth), self.fits.get(sample.path)
        blank = blanked(rgb, self.ignoring.ignored_for_anomalies(fit))
        if not (self.upright and fit):
            return rgb, blank
        return (whole := upright(rgb, fit)), whole if blank is rgb else upright(blank, fit)

    def frame(self, photograph: np.ndarray) -> np.ndarray:
        return self.preprocessing.without_ace().apply(photograph)

    def marked(self, sample: Sample, look: Look) -> np.ndarray:
        """A mask of the cells in which a faulty piece's fault may be: all, unless it has marks."""
        marks, size = sample.marks, (sample.width, sample.height)
        if self.upright and (fit := self.fits.get(sample.path)):
            marks, size = fit.boxes_to_reference(marks), fit.reference.size
        grid = look.picture.shape[1] // CELL, look.picture.shape[0] // CELL
        to_cells = resizing((1, 1), grid) @ np.linalg.inv(look.to_frame) @ resizing(size, (1, 1))
        mask = np.zeros(grid[::-1], bool)
        # With a cell around, since a tap is not exact.
        for left, top, right, bottom in (
            (transform_boxes(to_cells, marks) + np.array([-1, -1, 2, 2])).clip(min=0).astype(int)
        ):
            mask[top:bottom, left:right] = True
        return mask if mask.any() else ~mask


class Shrunk(NamedTuple):
    """A frame at the memory's size, with what was measured of it before."""

    pixels: np.ndarray
    small: np.ndarray  # in its true shape, in which to find the piece
    measures: dict[str, float]
    light: Light


def shrunk(
    samples: Sequence[Sample], reader: Reader, size: Size, *, from_photograph: bool = False
) -> dict[Sample, Shrunk]:
    def read(sample: Sample) -> Shrunk:
        rgb, blank = reader.both(sample)
        frame, scale = reader.frame(rgb), min(1, SMALL_SIDE / max(rgb.shape))
        source = blank if from_photograph else frame if blank is rgb else reader.frame(blank)
        small = shrink(blank, (max(1, round(scale * rgb.shape[1])), max(1, round(scale * rgb.shape[0]))))
        return Shrunk(shrink(source, size), small, measure(frame), light_of(frame))

    return dict(zip(samples, side_by_side(read, samples), strict=True))


def size_for(sizes: Sequence[tuple[int, int]], cells: float) -> tuple[int, int]:
    """The width and height of about this many cells, in the shape of the typical photograph."""
    aspect = float(np.median([width / height for width, height in sizes]))
    across = round(np.clip(math.sqrt(cells * aspect), LEAST_CELLS, max(LEAST_CELLS, cells / LEAST_CELLS)))
    return CELL * across, CELL * max(LEAST_CELLS, round(cells / across))


def variants(pictures: Sequence[Picture], most: int, *, relit: bool = False) -> list[Picture]:
    """Copies that are moved by half a cell, since a patch looks different wherever the grid cuts it."""
    rng, copies = np.random.default_rng(0), []
    for (across, down), picture in islice(product(SHIFTS, pictures), max(most, 0)):
        height, width = picture.pixels.shape[:2]
        padded = cv2.copyMakeBorder(
            picture.pixels, down * CELL // 2, 0, across * CELL // 2, 0, cv2.BORDER_REFLECT
        )
        pixels = np.ascontiguousarray(padded[:height, :width])
        copies.append(replace(picture, pixels=relight(pixels, rng, 1) if relit else pixels, is_variant=True))
    return copies
