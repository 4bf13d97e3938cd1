"""Brighten the dim parts of a frame that has less light than training knew. Other frames are left alone.

Augmentation teaches dim light only in part, and INT8 has few levels left for it.
"""

from typing import Annotated, NamedTuple

import cv2
import numpy as np
from pydantic import Field

CELL, SAMPLES = 32, 4  # px of a cell's side, and the pixels that are read along it
REACH = 2  # cells; light varies more slowly than any small object
MOST_GAIN = 4  # past this there is mostly noise to brighten
UNIT = 60  # the byte that stands for a gain of 1

Grey = Annotated[float, Field(ge=0, le=255)]


class Light(NamedTuple):
    middle: Grey  # the level that half of a frame is under
    low: Grey  # and a tenth of it


def light_of(frame: np.ndarray) -> Light:
    return _summary(light_levels(frame))


def light_levels(frame: np.ndarray) -> np.ndarray:
    """The mean grey level around each cell of the frame."""
    cells = [max(1, round(side / CELL)) for side in frame.shape[1::-1]]
    sampled = cv2.resize(frame, [SAMPLES * count for count in cells], interpolation=cv2.INTER_NEAREST)
    means = cv2.resize(sampled, cells, interpolation=cv2.INTER_AREA).mean(axis=2, dtype=np.float32)
    return cv2.GaussianBlur(means, (0, 0), REACH)


def lift_shadows(frame: np.ndarray, known: Light) -> np.ndarray:
    levels = np.maximum(light_levels(frame), 1)
    # A missing piece shows more of a black belt, which lowers the middle. Only less light lowers both.
    shortfall = np.divide(known, _summary(levels)).min()
    if shortfall <= 1:
        return frame
    # The limit grows from 1, so that the belt is never made over twice as bright as training knew it.
    stored = (UNIT * np.clip(known.middle / levels, 1, min(shortfall**2, MOST_GAIN))).round().astype(np.uint8)
    spread = cv2.cvtColor(cv2.resize(stored, frame.shape[1::-1]), cv2.COLOR_GRAY2RGB)
    return cv2.multiply(frame, spread, dst=spread, scale=1 / UNIT)


def _summary(levels: np.ndarray) -> Light:
    return Light(*np.percentile(levels, [50, 10]).tolist())
