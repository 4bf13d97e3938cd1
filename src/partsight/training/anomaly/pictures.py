"""The training images as the anomaly model reads them, with the measures of their frames."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from partsight.data.dataset import Sample
from partsight.data.side_by_side import side_by_side
from partsight.geometry.fit import Fit
from partsight.geometry.pairing import upright
from partsight.images import read_rgb
from partsight.models.anomaly.features import CELL
from partsight.runtime.anomaly_memory import shrink
from partsight.runtime.exposure import Light, light_of
from partsight.runtime.frame_check import measure
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches.photometric import relight

SHIFTS = (1, 1), (1, 0), (0, 1)  # half cells across and down
LEAST_CELLS = 4  # along a side


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray
    group: int  # equal for copies of a photograph, and for one lot or video
    held_out: bool  # on the validation side
    is_variant: bool = False  # a shifted or relit copy, which is remembered but sets no limit


class Shrunk(NamedTuple):
    """A frame at the memory's size, with what was measured of it before."""

    pixels: np.ndarray
    measures: dict[str, float]
    light: Light


def shrunk(
    samples: Sequence[Sample],
    preprocessing: Preprocessing,
    size: tuple[int, int],
    fits: Mapping[Path, Fit] | None = None,
) -> dict[Sample, Shrunk]:
    """With `fits`, each piece is first put in its reference's pose and light."""

    def read(sample: Sample) -> Shrunk:
        rgb = read_rgb(sample.path, preprocessing.bit_depth)
        frame = preprocessing.without_ace().apply(upright(rgb, fits[sample.path]) if fits else rgb)
        return Shrunk(shrink(frame, size), measure(frame), light_of(frame))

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
