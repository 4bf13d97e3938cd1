"""The training images as the anomaly model reads them, with the measures of their frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import NamedTuple

import cv2
import numpy as np

from partsight.data.dataset import Sample
from partsight.data.side_by_side import side_by_side
from partsight.images import read_rgb
from partsight.models.anomaly.features import CELL
from partsight.runtime.anomaly_model import shrink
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


class View(NamedTuple):
    pixels: np.ndarray
    measures: dict[str, float]
    light: Light


def views(samples: Sequence[Sample], preprocessing: Preprocessing, size: tuple[int, int]) -> list[View]:
    def view(sample: Sample) -> View:
        frame = preprocessing.without_ace().apply(read_rgb(sample.path, preprocessing.bit_depth))
        return View(shrink(frame, size), measure(frame), light_of(frame))

    return side_by_side(view, samples)


def size_for(samples: Sequence[Sample], cells: float) -> tuple[int, int]:
    """The width and height of about this many cells, in the shape of the typical photograph."""
    aspect = float(np.median([sample.width / sample.height for sample in samples]))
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
