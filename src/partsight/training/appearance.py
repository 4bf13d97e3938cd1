"""How a model's training images look: the limits of a frame, and the anomaly memory."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import nn

from partsight._utils.text import listed
from partsight.data.dataset import Dataset, Sample, varied_first
from partsight.data.splitting import TrainingSplit
from partsight.models.anomaly.features import CELL
from partsight.runtime.anomaly_memory import level
from partsight.runtime.model_folder import BACKBONE_GRAPHS, read_card, read_part
from partsight.training.anomaly.frame_limits import UNTAUGHT_GAIN, frame_limits, usual_light
from partsight.training.anomaly.graphs import BackboneGraph, cnn_graph, stored
from partsight.training.anomaly.learning import Learnt, MemoryRecipe, learn
from partsight.training.anomaly.pictures import Picture, Shrunk, shrunk, size_for, variants
from partsight.training.listener import Listener
from partsight.training.options import Options
from partsight.training.plans.plan import Plan
from partsight.training.screening import without_odd_frames, without_odd_sizes

IMAGES, PIXELS = 160, 200_000_000  # at most, from the training side; half as much from validation
LEAST_IMAGES = 4
VARIANTS = 72
# In varied scenes only what is plainly wrong can be known. A small copy of the frame shows that, so
# `inspect` costs little more than `detect`.
FRAME_SHARE, LEAST_CELLS, MOST_CELLS = 0.15, 144, 576
SCENES = MemoryRecipe(bank=2048, smoothing=0.6, rejects=0.002, strange_room=1.25, levelled=True)
# An assembly repeats itself, so a close look tells a screw from the empty hole that the detector counts.
ASSEMBLIES = MemoryRecipe(bank=3072, smoothing=1.0, rejects=0.01, strange_room=1.5, levelled=True)
ASSEMBLY_SHARE = 0.8  # of the images, that hold the same objects
ODD = 1.15  # the score from which a training image is named

Backbones = dict[str, BackboneGraph]


def remember(
    frames: Mapping[Sample, Shrunk],
    split: TrainingSplit,
    recipe: MemoryRecipe,
    backbones_for: Callable[[list[np.ndarray]], Backbones],
    listener: Listener,
    *,
    copies: int,
    relit: bool = False,
) -> tuple[Learnt, Backbones]:
    """The memory of these frames, and of so many shifted `copies` of them."""
    held_out = {sample.path for sample in split.val.samples if split.independent}
    pictures = [
        Picture(frame.pixels, split.groups[each.path], each.path in held_out)
        for each, frame in frames.items()
    ]
    pictures += variants(pictures, copies, relit=relit)
    if recipe.levelled:
        pictures = [replace(picture, pixels=level(picture.pixels)) for picture in pictures]
    backbones = backbones_for([picture.pixels for picture in pictures])
    learnt, names = learn(pictures, backbones, recipe), [sample.name for sample in frames]
    if odd := [names[row] for row in np.argsort(-learnt.scores) if learnt.scores[row] >= ODD]:
        listener.say(
            f"Unlike the others, and perhaps not good: {listed(odd, most=10)}. "
            "Check them, since whatever they show will pass."
        )
    return learnt, backbones


@dataclass(frozen=True)
class Appearance:
    fields: dict[str, Any]  # of the card
    parts: dict[str, bytes]


def beside_classes(
    split: TrainingSplit, plan: Plan, backbone: nn.Module, options: Options, listener: Listener
) -> Appearance:
    """`backbone` has not been trained on these images."""
    sized = {*without_odd_sizes([*dict.fromkeys((*split.train.samples, *split.val.samples))], listener)}
    train, val = (
        side.with_samples(s for s in side.samples if s in sized) for side in (split.train, split.val)
    )
    trained = _some(train, 1)
    samples, assembly = trained + (_some(val, 0.5) if split.independent else []), is_assembly(trained)
    area = np.median([math.prod(plan.preprocessing.frame_size(s.width, s.height)) for s in samples]) / CELL**2
    cells = min(4 * area, MOST_CELLS) if assembly else np.clip(FRAME_SHARE * area, LEAST_CELLS, MOST_CELLS)
    size = size_for([(sample.width, sample.height) for sample in samples], float(cells))
    frames = without_odd_frames(shrunk(samples, plan.preprocessing, size), listener)

    def backbones_for(pictures: list[np.ndarray]) -> Backbones:
        """Training keeps what the labelled objects need, and loses what shows a stranger."""
        if options.start_from and (earlier := read_card(options.start_from)).anomalies:
            return {"cnn": BackboneGraph(read_part(options.start_from, earlier, BACKBONE_GRAPHS["cnn"]))}
        return {"cnn": cnn_graph(backbone, pictures, int8=plan.QUANTISED)}

    # The light that the detector is taught to read must not count as an anomaly.
    recipe, relit = ASSEMBLIES if assembly else SCENES, plan.least_gain < UNTAUGHT_GAIN
    learnt, backbones = remember(frames, split, recipe, backbones_for, listener, copies=VARIANTS, relit=relit)
    fields: dict[str, Any] = {
        "familiar": frame_limits(sized, [frame.measures for frame in frames.values()], plan.least_gain),
        "anomalies": learnt.settings,
    }
    if plan.BRIGHTENS and not (plan.preprocessing.ace_slope or plan.fits):
        fields["light"] = usual_light([frame.light for frame in frames.values()])
    return Appearance(fields, stored(learnt, backbones))


def is_assembly(samples: Sequence[Sample]) -> bool:
    """Whether nearly every image holds the same objects, and more than one."""
    objects, images = Counter(tuple(sorted(s.labels.tolist())) for s in samples).most_common(1)[0]
    return len(objects) > 1 and images >= ASSEMBLY_SHARE * len(samples)


def _some(dataset: Dataset, share: float) -> list[Sample]:
    """A faulty piece without boxes is left out: its fault is no labelled object, and must stay unknown."""
    known = dataset.with_samples(s for s in dataset.samples if s.truth != "faulty" or len(s.labels))
    samples = varied_first(known).samples[: int(share * IMAGES)]
    affordable = np.searchsorted(
        np.cumsum([sample.width * sample.height for sample in samples]), share * PIXELS
    )
    return list(samples[: max(int(share * LEAST_IMAGES), int(affordable))])
