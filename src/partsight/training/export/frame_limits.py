"""Measure the training images, and draw the limits outside which `inspect` gives no verdict."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from partsight.data.dataset import Dataset, Sample, varied_first
from partsight.data.splitting import TrainingSplit
from partsight.images import decoding_threads, read_rgb
from partsight.runtime.card import Familiar
from partsight.runtime.exposure import Light, light_of
from partsight.runtime.frame_check import SMOOTH, THUMBNAIL_SIDE, evened, measure, thumbnail
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches.photometric import expose
from partsight.training.export.scene import Scene, to_nearest
from partsight.training.export.to_onnx import traced

IMAGES, PIXELS = 160, 200_000_000  # at most, from the training side; half as much from validation
LEAST_IMAGES = 4
OVEREXPOSED_SHARE, OVEREXPOSURE = 4, 1.8  # every fourth image is also remembered under a brighter lamp
SCENE_ROOM = 1.35  # times the distance that nine ordinary images in ten stay within
# Of a frame that may be white or black, beyond the most in training: in other light, and in the usual.
LOST_SHARE, SPOT_SHARE = 0.35, 0.08
BLUR_ROOM = 0.4  # of the way from the least sharp training image to no detail at all


class FrameCheckCalibration(NamedTuple):
    familiar: Familiar
    graph: bytes
    light: Light


@torch.no_grad()
def survey(
    split: TrainingSplit, preprocessing: Preprocessing, backbone: nn.Module, least_gain: float
) -> FrameCheckCalibration:
    """`least_gain` is the dimmest light, against the training images', that the model is taught to read."""
    resizing = preprocessing.without_ace()

    def look(sample: Sample) -> tuple[np.ndarray, dict[str, float]]:
        frame = resizing.apply(read_rgb(sample.path, resizing.bit_depth))
        small = thumbnail(frame)
        return small, measure(frame, small) | light_of(frame)._asdict()

    trained, held = _look_at_some(split.train, 1, look), _look_at_some(split.val, 0.5, look)
    smalls, measures = zip(*trained, *held, strict=True)
    brighter = [
        expose(small, np.full(3, OVEREXPOSURE)) for small in smalls[: len(trained) : OVEREXPOSED_SHARE]
    ]
    images = torch.from_numpy(np.stack([evened(small) for small in (*smalls, *brighter)]))
    scene, device = Scene(backbone, images), next(backbone.parameters()).device
    features = torch.cat([scene.features(batch.to(device)) for batch in images.split(16)])
    scene.remember(features)

    # Training images have copies among them. Validation images show how far a new photograph lies.
    apart = torch.cat([scene.distances(batch) for batch in features[: len(smalls)].split(16)])
    apart[:, len(trained) : len(smalls)] = torch.inf
    nearest = to_nearest(apart.fill_diagonal_(torch.inf)).nan_to_num(posinf=0).cpu().numpy()
    reach = max(
        max(SCENE_ROOM * np.percentile(side, 90), 1.1 * np.percentile(side, 99))
        for side in np.split(nearest, [len(trained)])
    )
    by_name = {name: np.array([each[name] for each in measures]) for name in measures[0]}
    limits = _limits(by_name, least_gain)
    limits["scene"] = 0, max(reach, 1e-3)
    samples = split.train.samples + split.val.samples
    familiar = Familiar(
        widths=_size_limits([sample.width for sample in samples]),
        heights=_size_limits([sample.height for sample in samples]),
        limits={
            name: (float(f"{least:.3g}"), float(f"{most:.3g}")) for name, (least, most) in limits.items()
        },
    )
    graph = traced(scene.cpu(), (THUMBNAIL_SIDE, THUMBNAIL_SIDE), ["distance"])
    # The typical low, since black corners on a few turned copies would make the least one 0.
    return FrameCheckCalibration(
        familiar, graph, Light(_low(by_name["middle"]) // 1, float(np.median(by_name["low"])) // 1)
    )


def _look_at_some(
    dataset: Dataset, share: float, look: Callable[[Sample], tuple[np.ndarray, dict[str, float]]]
) -> list[tuple[np.ndarray, dict[str, float]]]:
    samples = varied_first(dataset).samples[: int(share * IMAGES)]
    pixels = [sample.width * sample.height for sample in samples]
    count = max(int(share * LEAST_IMAGES), int(np.searchsorted(np.cumsum(pixels), share * PIXELS)))
    with ThreadPoolExecutor(decoding_threads(max(pixels))) as pool:
        return list(pool.map(look, samples[:count]))


def _low(values: np.ndarray) -> float:
    """The least, but a stray black or blurred frame among many must not let all such frames in."""
    return float(np.percentile(values, 1.5, method="higher"))


def _limits(measures: dict[str, np.ndarray], least_gain: float) -> dict[str, tuple[float, float]]:
    low = {name: _low(values) for name, values in measures.items()}
    high = {name: -_low(-values) for name, values in measures.items()}
    return {
        "brightness": (least_gain * low["brightness"], 255),
        "white": (0, min(1, high["white"] + LOST_SHARE)),
        "black": (0, min(1, high["black"] + LOST_SHARE)),
        "ground": (low["ground"] / 1.2, 1.2 * high["ground"]),
        "glare": (0, min(1, high["white"] + SPOT_SHARE)),
        "cover": (0, min(1, high["black"] + SPOT_SHARE)),
        "contrast": (max(least_gain * low["contrast"], 0.01), 255),
        "sharpness": (
            low["sharpness"] - max(BLUR_ROOM * (low["sharpness"] - SMOOTH), 0.03),
            1.5 * high["sharpness"],
        ),
        "colour": (0, 2.5 * high["colour"] + 0.01),
        "midtones": (0, 1.35 * high["midtones"]),
    }


def _size_limits(sides: list[int]) -> tuple[int, int]:
    """One camera gives one size, and a frame of another lacks part of the piece or has another scale."""
    room = 1.02 if max(sides) <= 1.02 * min(sides) else 1.2
    return round(min(sides) / room), round(max(sides) * room)
