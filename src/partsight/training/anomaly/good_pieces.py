"""Training a model without classes, from good pieces alone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch

from partsight._utils.text import counted, listed
from partsight.data.dataset import Sample, varied_order
from partsight.data.splitting import TrainingSplit
from partsight.errors import DatasetError, ModelError, TrainingError
from partsight.models.anomaly.features import CELL, DINOV2
from partsight.models.layers.backbone import RESNET18, Backbone, find_weights, full_name
from partsight.runtime.anomaly_map import ANOMALY, AT_LIMIT
from partsight.runtime.card import ModelCard, Suppression
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.anomaly.frame_limits import frame_limits, shows_nothing
from partsight.training.anomaly.graphs import BackboneGraph, cnn_graph, stored, vit_graph
from partsight.training.anomaly.learning import Knowledge, Settings, learn
from partsight.training.anomaly.limits import moved_by_faulty
from partsight.training.anomaly.pictures import Picture, View, size_for, variants, views
from partsight.training.anomaly.summary import Summary
from partsight.training.export.package import Fitted
from partsight.training.listener import Listener
from partsight.training.options import FOR_FASTER_RCNN, Options

LEAST_PIECES, MOST_PIECES, MOST_FAULTY = 10, 240, 120
LEAST_PICTURES = 72  # which shifted copies of a few pieces fill up to
CELLS = 576  # more found no more in any set that was tried, and DINOv2's time grows with their square
MOST_CELLS = 2304
MOST_ENLARGEMENT = 1.5
FEATURE_CELLS = 300_000  # of all pictures together, for which the features take 700 MB
SETTINGS = Settings(bank=4096, smoothing=0.6, rejects=0.025, strange_room=4)
NOISE = 6  # grey levels
DETECTORS_OPTIONS = "model", "steps", "batch", "tile", "ace", "upsample", *FOR_FASTER_RCNN


def pieces_of(split: TrainingSplit, options: Options) -> tuple[list[Sample], list[Sample]]:
    """The good pieces and the faulty ones, of both sides."""
    if given := options.given(*DETECTORS_OPTIONS):
        raise TrainingError(f"Without labelled DATA no detector is trained. Leave out {given}.")
    samples = {sample.path: sample for sample in (*split.train.samples, *split.val.samples)}.values()
    faulty = [sample for sample in samples if sample.truth == "faulty" or len(sample.labels)]
    return [sample for sample in samples if sample.truth != "faulty" and not len(sample.labels)], faulty


def fit_good_pieces(split: TrainingSplit, options: Options, listener: Listener) -> Fitted:
    every, faulty = pieces_of(split, options)
    if (photographs := len({split.groups[sample.path] for sample in every})) < 2 or len(every) < LEAST_PIECES:
        raise DatasetError(
            f"There are {counted(len(every), 'good photograph')}, of {counted(photographs, 'piece')}. "
            f"Give at least {LEAST_PIECES}, of different pieces: the limit is drawn around how they vary."
        )
    size = _size(every, options.size)
    cells = size[0] * size[1] // CELL**2
    good = _in_turn(every, split)[: min(MOST_PIECES, FEATURE_CELLS // cells)]
    preprocessing = Preprocessing(size=size, bit_depth=split.train.bit_depth)
    listener.say(
        f"Learning how {counted(len(good), 'good piece')} look"
        + (f", taken from across all {len(every)}" if len(good) < len(every) else "")
        + f". Each is read at {size[0]}x{size[1]}, in cells of about "
        f"{CELL / preprocessing.scale_for(good[0].width, good[0].height):.0f} px of the photograph."
    )

    good, seen = _without_blanks(good, views(good, preprocessing, size), listener)
    held = {sample.path for sample in split.val.samples}
    pictures = [
        Picture(view.pixels, split.groups[sample.path], split.independent and sample.path in held)
        for sample, view in zip(good, seen, strict=True)
    ]
    if _of_one_piece([picture.pixels for picture in pictures]):
        listener.say(
            "These photographs differ by little more than noise. If they show one piece, other good pieces "
            "will not pass: photograph several."
        )
    pictures += variants(pictures, LEAST_PICTURES - len(good))
    backbones = _backbones(options, [picture.pixels for picture in pictures], listener)
    knowledge = learn(pictures, backbones, SETTINGS)

    faulty = _in_turn(faulty, split)[:MOST_FAULTY]
    faults = np.array(
        [_heat(knowledge, backbones, view.pixels) for view in views(faulty, preprocessing, size)]
    )
    if faulty:
        factor = moved_by_faulty(knowledge.scores, faults.max(axis=(1, 2)))
        knowledge.network.limits.factor.mul_(factor)
        knowledge, faults = replace(knowledge, heat=knowledge.heat / factor), faults / factor
    heats = dict(zip(good + faulty, [*knowledge.heat, *faults], strict=True))
    summary = Summary(knowledge, good, heats)
    for sentence in summary.in_words():
        listener.say(sentence)

    card = ModelCard(
        model=ANOMALY,
        architecture={"backbones": [_cnn_name(options), DINOV2][: len(backbones)]},
        classes=(ANOMALY,),
        preprocessing=preprocessing,
        suppression=Suppression(iou=0.5),
        thresholds={ANOMALY: AT_LIMIT},
        familiar=frame_limits(every, [view.measures for view in seen]),
        anomalies=knowledge.card(size),
        training={"images": len(good), "good_parts": len(good), "faulty_parts": len(faulty)},
    )
    data = listed([path.resolve().name for path in (*options.data, *options.good, *options.bad)])
    report = summary.report(card, data, backbones)
    return Fitted(card, stored(knowledge.network, backbones, pictures[0].pixels), report=report)


def _without_blanks(
    good: list[Sample], seen: list[View], listener: Listener
) -> tuple[list[Sample], list[View]]:
    """Two black frames would vouch for each other, and black frames would then pass."""
    usual = np.median([(view.measures["brightness"], view.measures["contrast"]) for view in seen], axis=0)
    kept = {
        sample: view
        for sample, view in zip(good, seen, strict=True)
        if not shows_nothing(view.measures, *usual)
    }
    if blank := listed([sample.name for sample in good if sample not in kept]):
        if len(kept) < LEAST_PIECES:
            raise DatasetError(f"These are black or blank: {blank}. Give {LEAST_PIECES} that show a piece.")
        listener.say(f"Left out, as they are black or blank: {blank}.")
    return list(kept), list(kept.values())


def _of_one_piece(pictures: Sequence[np.ndarray]) -> bool:
    changes = [cv2.blur(a.astype(np.float32) - b, (5, 5)) for a, b in pairwise(pictures)]
    return float(np.median([np.abs(change).max() for change in changes])) < NOISE


def _in_turn(samples: Sequence[Sample], split: TrainingSplit) -> list[Sample]:
    """An order of which every beginning has as many different pieces and lots as it can."""
    return [samples[row] for row in varied_order([[split.groups[sample.path]] for sample in samples])]


def _size(samples: Sequence[Sample], short_side: int | None) -> tuple[int, int]:
    sides = np.median([sorted((sample.width, sample.height)) for sample in samples], axis=0)
    if short_side is None:
        return size_for(samples, min(CELLS, float(np.prod(MOST_ENLARGEMENT * sides / CELL))))
    if (cells := (short_side / CELL) ** 2 * sides[1] / sides[0]) > MOST_CELLS:
        most = int(CELL * np.sqrt(MOST_CELLS * sides[0] / sides[1]))
        raise TrainingError(f"--size can be at most {most} for good pieces of this shape, not {short_side}.")
    return size_for(samples, cells)


def _cnn_name(options: Options) -> str:
    return full_name(options.backbone or RESNET18)


def _backbones(options: Options, pictures: list[np.ndarray], listener: Listener) -> dict[str, BackboneGraph]:
    name, given = _cnn_name(options), options.backbone_weights
    backbones = {"cnn": cnn_graph(Backbone(name, (8, 16), pretrained=find_weights(name, given)), pictures)}
    weights: Path | None = None
    if not given:
        weights = find_weights(DINOV2, given)
    elif len(given) > 1 or given[0].is_dir():
        with suppress(ModelError):
            weights = find_weights(DINOV2, given)
    if weights:
        return backbones | {"vit": vit_graph(weights, pictures)}
    listener.say(
        f"--backbone-weights has no file for {DINOV2}, so the model has the CNN alone, which misses fine "
        "cracks in a texture. Repeat the option to add that file."
    )
    return backbones


@torch.no_grad()
def _heat(knowledge: Knowledge, backbones: dict[str, BackboneGraph], pixels: np.ndarray) -> np.ndarray:
    return knowledge.network(*(backbone(pixels)[None] for backbone in backbones.values()))[0][0].numpy()
