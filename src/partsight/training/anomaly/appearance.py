"""What every model with classes also learns: how its training images look."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from partsight.data.dataset import Dataset, Sample, varied_first
from partsight.data.splitting import TrainingSplit
from partsight.models.anomaly.features import CELL
from partsight.runtime.anomaly_model import level
from partsight.runtime.card import Anomalies, Familiar
from partsight.runtime.exposure import Light
from partsight.runtime.model_folder import BACKBONE_GRAPHS, read_card, read_part
from partsight.training.anomaly.frame_limits import UNTAUGHT_GAIN, frame_limits, usual_light
from partsight.training.anomaly.graphs import BackboneGraph, cnn_graph, stored
from partsight.training.anomaly.learning import Settings, learn
from partsight.training.anomaly.pictures import Picture, size_for, variants, views
from partsight.training.options import Options
from partsight.training.plans.plan import Plan

IMAGES, PIXELS = 160, 200_000_000  # at most, from the training side; half as much from validation
LEAST_IMAGES = 4
VARIANTS = 72
# In varied scenes only what is plainly wrong can be known. A small copy of the frame shows that, so
# `inspect` costs little more than `detect`.
FRAME_SHARE, LEAST_CELLS, MOST_CELLS = 0.15, 144, 576
SCENES = Settings(bank=2048, smoothing=0.6, rejects=0.002, strange_room=1.25)
# An assembly repeats itself, so a close look tells a screw from the empty hole that the detector counts.
ASSEMBLIES = Settings(bank=3072, smoothing=1.0, rejects=0.01, strange_room=1.5)
ASSEMBLY_SHARE = 0.8  # of the images, that hold the same objects


@dataclass(frozen=True)
class Appearance:
    familiar: Familiar
    light: Light
    anomalies: Anomalies
    parts: dict[str, bytes]


def learn_appearance(split: TrainingSplit, plan: Plan, backbone: nn.Module, options: Options) -> Appearance:
    """`backbone` has not been trained on these images."""
    trained, held = _some(split.train, 1), _some(split.val, 0.5) if split.independent else []
    samples, assembly = trained + held, is_assembly(trained)
    area = np.median([math.prod(plan.preprocessing.frame_size(s.width, s.height)) for s in samples]) / CELL**2
    cells = min(4 * area, MOST_CELLS) if assembly else np.clip(FRAME_SHARE * area, LEAST_CELLS, MOST_CELLS)
    size = size_for(samples, float(cells))
    seen = views(samples, plan.preprocessing, size)
    pictures = [
        Picture(view.pixels, split.groups[sample.path], held_out=row >= len(trained))
        for row, (sample, view) in enumerate(zip(samples, seen, strict=True))
    ]
    # The light that the detector is taught to read must not count as an anomaly.
    pictures += variants(pictures, VARIANTS, relit=plan.least_gain < UNTAUGHT_GAIN)
    pictures = [replace(picture, pixels=level(picture.pixels)) for picture in pictures]

    backbones = {"cnn": _cnn(plan, backbone, options, [each.pixels for each in pictures])}
    knowledge = learn(pictures, backbones, ASSEMBLIES if assembly else SCENES)
    measures = [view.measures for view in seen]
    return Appearance(
        frame_limits(split.train.samples + split.val.samples, measures, plan.least_gain),
        usual_light([view.light for view in seen]),
        knowledge.card(size, levelled=True),
        stored(knowledge.network, backbones, pictures[0].pixels),
    )


def is_assembly(samples: Sequence[Sample]) -> bool:
    """Whether nearly every image holds the same objects, and more than one."""
    objects, images = Counter(tuple(sorted(s.labels.tolist())) for s in samples).most_common(1)[0]
    return len(objects) > 1 and images >= ASSEMBLY_SHARE * len(samples)


def _cnn(plan: Plan, backbone: nn.Module, options: Options, pictures: list[np.ndarray]) -> BackboneGraph:
    """Training keeps what the labelled objects need, and loses what shows a stranger."""
    if options.start_from and (earlier := read_card(options.start_from)).anomalies:
        return BackboneGraph(read_part(options.start_from, earlier, BACKBONE_GRAPHS["cnn"]))
    return cnn_graph(backbone, pictures, int8=plan.QUANTISED)


def _some(dataset: Dataset, share: float) -> list[Sample]:
    """A faulty piece without boxes is left out: its fault is no labelled object, and must stay unknown."""
    known = dataset.with_samples(s for s in dataset.samples if s.truth != "faulty" or len(s.labels))
    samples = varied_first(known).samples[: int(share * IMAGES)]
    affordable = np.searchsorted(
        np.cumsum([sample.width * sample.height for sample in samples]), share * PIXELS
    )
    return list(samples[: max(int(share * LEAST_IMAGES), int(affordable))])
