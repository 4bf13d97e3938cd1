"""How a model's training images look: the limits of a frame, and the anomaly memory."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from partsight.data.dataset import Dataset, Sample, varied_first
from partsight.data.splitting import TrainingSplit
from partsight.geometry.homography import Size, size_of
from partsight.inspection.rule_set import RuleSet
from partsight.models.anomaly.features import CELL
from partsight.runtime.model_folder import BACKBONE_GRAPHS, read_card, read_part
from partsight.training.anomaly.frame_limits import UNTAUGHT_GAIN, frame_limits, usual_light
from partsight.training.anomaly.graphs import BackboneGraph, cnn_graph
from partsight.training.anomaly.learning import MemoryRecipe
from partsight.training.anomaly.pictures import MOST_ENLARGEMENT, Reader, Shrunk, shrunk, size_for
from partsight.training.ignoring import ignored_areas
from partsight.training.inputs import given_pieces, is_unmarked_fault
from partsight.training.lessons import looks_of
from partsight.training.listener import Listener
from partsight.training.options import Options
from partsight.training.plans.plan import Plan
from partsight.training.remembering import CELLS, GOOD_PIECES, LEAST_PIECES, Remembered, Remembering, dinov2
from partsight.training.screening import without_odd_frames, without_odd_sizes

IMAGES, PIXELS = 160, 200_000_000  # at most, from the training side; half as much from validation
LEAST_IMAGES = 4
VARIANTS = 72
# In varied scenes only what is plainly wrong can be known. A small copy of the frame shows that, so
# `inspect` costs little more than `detect`.
FRAME_SHARE, LEAST_CELLS = 0.15, 144
SCENES = MemoryRecipe(bank=2048, smoothing=0.6, rejects=0.002, strange_room=1.25, levelled=True)
# An assembly repeats itself, so a close look tells a screw from the empty hole that the detector counts.
ASSEMBLIES = MemoryRecipe(bank=3072, smoothing=1.0, rejects=0.01, strange_room=1.5, levelled=True)
CLOSE = replace(GOOD_PIECES, levelled=True)
ASSEMBLY_SHARE = 0.8  # of the images, that hold the same objects
RELIT_PIECES = 24  # copies, beside good pieces
LABELLED_TRIED, GROSS_ROOM = 16, 1.3


@dataclass(frozen=True)
class Appearance:
    fields: dict[str, Any]  # of the card
    parts: dict[str, bytes]
    notes: list[str]
    is_close: bool  # whether the memory is of good pieces alone


def beside_classes(
    split: TrainingSplit, plan: Plan, backbone: nn.Module, options: Options, listener: Listener
) -> Appearance:
    """`backbone` has not been trained on these images.

    With enough good pieces, the memory is that of a model without classes. Otherwise it is of all images.
    """
    sized = {*without_odd_sizes([*dict.fromkeys((*split.train.samples, *split.val.samples))], listener)}
    train, val = (
        side.with_samples(s for s in side.samples if s in sized) for side in (split.train, split.val)
    )
    trained = _some(train, 1)
    samples, assembly = trained + (_some(val, 0.5) if split.independent else []), is_assembly(trained)
    good = _good_pieces([train, val], plan, _usual_objects(trained)[0] if assembly else None)
    ignored = ignored_areas(options)
    reader = Reader(plan.preprocessing, plan.fits or {}, ignoring=RuleSet.ignoring(ignored))

    def are_enough(pieces: Iterable[Sample]) -> bool:
        return len({split.groups[each.path] for each in pieces}) >= LEAST_PIECES

    def read(some: Sequence[Sample], recipe: MemoryRecipe) -> dict[Sample, Shrunk]:
        size = _size(samples, plan, recipe)
        return without_odd_frames(shrunk(some, reader, size, from_photograph=recipe.close), listener)

    frames = read([*dict.fromkeys([*good, *samples])], CLOSE) if are_enough(good) else None
    if frames and are_enough(frames.keys() & good):
        recipe = CLOSE
    else:
        recipe = ASSEMBLIES if assembly else SCENES
        frames = read([each for each in samples if not frames or each in frames], recipe)
    is_close = recipe.close

    earlier = read_card(options.start_from).anomalies if options.start_from else None

    def inherited(name: str) -> BackboneGraph:
        assert options.start_from
        return BackboneGraph(
            read_part(options.start_from, read_card(options.start_from), BACKBONE_GRAPHS[name])
        )

    def open_cnn(pictures: list[np.ndarray]) -> BackboneGraph:
        """Training keeps what the labelled objects need, and loses what shows a stranger."""
        return inherited("cnn") if earlier else cnn_graph(backbone, pictures, int8=plan.QUANTISED)

    def open_vit(picture: np.ndarray) -> BackboneGraph | None:
        if earlier and "vit" in earlier.backbones and earlier.size == size_of(picture):
            return inherited("vit")
        return None if earlier and "vit" not in earlier.backbones else dinov2(options, listener, picture)

    faulty = [
        sample for sample in given_pieces(split, "faulty") if sample in sized and is_unmarked_fault(sample)
    ]
    if earlier and "faults" in earlier.comparisons:
        listener.say(
            "The memory is learnt afresh, so give the earlier model's faulty pieces with --bad again."
        )
    # The light that the detector is taught to read must not count as an anomaly.
    relit = plan.least_gain < UNTAUGHT_GAIN
    memory = Remembering(split, reader, recipe, options, listener, open_cnn, open_vit, is_close)(
        {sample: frame for sample, frame in frames.items() if sample in good or not is_close},
        faulty,
        copies=max(VARIANTS - len(good), RELIT_PIECES) if is_close else VARIANTS,
        relit=relit,
    )
    labelled = [sample for sample in frames if is_close and sample not in good][:LABELLED_TRIED]
    gross = max(memory.settings.gross, GROSS_ROOM * _hottest(memory, labelled))
    fields: dict[str, Any] = {
        "familiar": frame_limits(sized, [frame.measures for frame in frames.values()], plan.least_gain),
        "anomalies": memory.settings.model_copy(update={"gross": round(gross, 2)}),
        "ignored": ignored,
    }
    if plan.BRIGHTENS and not (plan.preprocessing.ace_slope or plan.fits):
        fields["light"] = usual_light([frame.light for frame in frames.values()])
    return Appearance(fields, memory.parts, memory.notes, is_close)


def _size(samples: Sequence[Sample], plan: Plan, recipe: MemoryRecipe) -> Size:
    """Of the pictures that the memory reads."""
    sizes = [(sample.width, sample.height) for sample in samples]
    area = np.median([math.prod(plan.preprocessing.frame_size(*size)) for size in sizes]) / CELL**2
    cells = {
        CLOSE: np.median(np.prod(sizes, axis=1)) * (MOST_ENLARGEMENT / CELL) ** 2,
        ASSEMBLIES: 4 * area,
        SCENES: max(FRAME_SHARE * area, LEAST_CELLS),
    }
    return size_for(sizes, min(float(cells[recipe]), CELLS))


def _good_pieces(sides: Sequence[Dataset], plan: Plan, assembly: tuple[int, ...] | None) -> list[Sample]:
    """Those that are stated to be good, and whole assemblies of parts."""

    def is_good(sample: Sample, classes: Sequence[str]) -> bool:
        parts = all(plan.roles.get(classes[label]) == "part" for label in sample.labels)
        return sample.truth == "good" or (sample.truth is None and parts and _objects(sample) == assembly)

    good = (side.with_samples(s for s in side.samples if is_good(s, side.classes)) for side in sides)
    return [
        *dict.fromkeys(
            sample for side, share in zip(good, (0.6, 0.2), strict=True) for sample in _some(side, share)
        )
    ]


def _hottest(memory: Remembered, samples: Sequence[Sample]) -> float:
    """The heat of labelled defects, which a memory of good pieces has never seen and a rule may allow."""
    with torch.no_grad():
        peaks = [
            float(
                memory.learnt.network(*(each(look.picture)[None] for each in memory.backbones.values()))[
                    0
                ].max()
            )
            for look in looks_of(samples, memory.look).values()
        ]
    return max(peaks, default=0)


def is_assembly(samples: Sequence[Sample]) -> bool:
    """Whether nearly every image holds the same objects, and more than one."""
    objects, images = _usual_objects(samples)
    return len(objects) > 1 and images >= ASSEMBLY_SHARE * len(samples)


def _usual_objects(samples: Sequence[Sample]) -> tuple[tuple[int, ...], int]:
    """With the number of images that hold just those."""
    return Counter(map(_objects, samples)).most_common(1)[0]


def _objects(sample: Sample) -> tuple[int, ...]:
    return tuple(sorted(sample.labels.tolist()))


def _some(dataset: Dataset, share: float) -> list[Sample]:
    """A faulty piece without boxes is left out: its fault is no labelled object, and must stay unknown."""
    known = dataset.with_samples(s for s in dataset.samples if s.truth != "faulty" or len(s.labels))
    samples = varied_first(known).samples[: int(share * IMAGES)]
    affordable = np.searchsorted(
        np.cumsum([sample.width * sample.height for sample in samples]), share * PIXELS
    )
    return list(samples[: max(int(share * LEAST_IMAGES), int(affordable))])
