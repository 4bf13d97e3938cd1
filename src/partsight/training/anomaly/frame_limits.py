"""The limits outside which a frame shows nothing to judge by: its size, exposure, focus and colour."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from partsight.data.dataset import Sample
from partsight.runtime.card import FrameLimits
from partsight.runtime.exposure import Light
from partsight.runtime.frame_check import SMOOTH

UNTAUGHT_GAIN = 0.6  # the dimmest light for a model that was shown no other
LOST_SHARE = 0.35  # of a frame that may be white or black, beyond the most in training
BLUR_ROOM = 0.4  # of the way from the least sharp training image to no detail at all
STRAYS = 0.015  # of many frames, that must not let all their like in
LEAST_COLOUR = 0.004  # a set with less is grey but for its compression

Measures = Sequence[Mapping[str, float]]


def frame_limits(
    samples: Collection[Sample], measures: Measures, least_gain: float = UNTAUGHT_GAIN, spared: float = STRAYS
) -> FrameLimits:
    """`least_gain` is the dimmest light, against the training images', that the model is taught to read.

    The share `spared` of the frames, at either end of each measure, has no say.
    """
    low = {name: _low([each[name] for each in measures], spared) for name in measures[0]}
    high = {name: -_low([-each[name] for each in measures], spared) for name in measures[0]}
    limits = {
        "brightness": (least_gain * low["brightness"], 255),
        "white": (0, min(1, high["white"] + LOST_SHARE)),
        "black": (0, min(1, high["black"] + LOST_SHARE)),
        "contrast": (max(least_gain * low["contrast"], 0.01), 255),
        "sharpness": (
            low["sharpness"] - max(BLUR_ROOM * (low["sharpness"] - SMOOTH), 0.03),
            1.5 * high["sharpness"],
        ),
        "colour": (0.15 * low["colour"] * (low["colour"] >= LEAST_COLOUR), 255),
    }
    return FrameLimits(
        widths=_size_limits([sample.width for sample in samples]),
        heights=_size_limits([sample.height for sample in samples]),
        limits={
            name: (float(f"{least:.3g}"), float(f"{most:.3g}")) for name, (least, most) in limits.items()
        },
    )


def widened(familiar: FrameLimits, measures: Measures) -> FrameLimits:
    """With room for more good frames of the same size."""
    limits = dict(familiar.limits)
    for name in limits.keys() & measures[0].keys():
        values = [each[name] for each in measures]
        limits[name] = min(limits[name][0], 0.9 * min(values)), max(limits[name][1], 1.1 * max(values))
    return familiar.model_copy(update={"limits": limits})


def usual_light(lights: Sequence[Light]) -> Light:
    # The typical low, since black corners on a few turned copies would make the least one 0.
    middles, lows = zip(*lights, strict=True)
    return Light(_low(middles) // 1, float(np.median(lows)) // 1)


def _low(values: Sequence[float], spared: float = STRAYS) -> float:
    return float(np.quantile(values, spared, method="higher"))


def _size_limits(sides: list[int]) -> tuple[int, int]:
    """One camera gives one size, and a frame of another lacks part of the piece or has another scale."""
    room = 1.02 if max(sides) <= 1.02 * min(sides) else 1.2
    return round(min(sides) / room), round(max(sides) * room)
