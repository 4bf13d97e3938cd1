"""Training a model without classes, from good pieces and any references.

Any number of located pieces set the limits of the difference. From ten on, a memory learns them too, in their
reference's pose: it knows a shiny screw from an empty hole, which differ from the reference alike.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from partsight._utils.text import counted
from partsight.data.dataset import Sample
from partsight.data.splitting import TrainingSplit
from partsight.errors import DatasetError, TrainingError
from partsight.evaluation.report.anomalies import ScoredPiece
from partsight.geometry.difference import grid_of
from partsight.geometry.pairing import upright_size
from partsight.inspection.rule_set import RuleSet
from partsight.models.anomaly.features import CELL, DINOV2
from partsight.models.layers.backbone import RESNET18, Backbone, find_weights, full_name
from partsight.runtime.anomaly_map import ANOMALY, AT_LIMIT, AnomalyMap
from partsight.runtime.anomaly_memory import Look
from partsight.runtime.card import ModelCard, Suppression
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.anomaly.frame_limits import frame_limits
from partsight.training.anomaly.graphs import BackboneGraph, cnn_graph
from partsight.training.anomaly.learning import Learnt
from partsight.training.anomaly.pictures import MOST_ENLARGEMENT, Reader, shrunk, size_for
from partsight.training.export.package import Fitted
from partsight.training.ignoring import ignored_areas
from partsight.training.inputs import given_pieces
from partsight.training.lessons import in_turn
from partsight.training.listener import Listener
from partsight.training.options import Options
from partsight.training.pairing import Fits, Pairing
from partsight.training.reference_limits import ENOUGH_PIECES
from partsight.training.remembering import CELLS, GOOD_PIECES, LEAST_PIECES, Remembering, dinov2
from partsight.training.screening import without_odd_frames, without_odd_sizes

MOST_PIECES = 240
LEAST_PICTURES = 72  # which shifted copies of a few pieces fill up to
MOST_CELLS = 2304
FEATURE_CELLS = 300_000  # of all pictures together, for which the features take 700 MB
FEW_PIECES = 50
NOISE = 6  # grey levels


def fit_good_pieces(
    split: TrainingSplit, pairing: Pairing | None, options: Options, listener: Listener
) -> Fitted:
    good, faulty = given_pieces(split, "good"), given_pieces(split, "faulty")
    card = ModelCard(
        model=ANOMALY,
        architecture={},
        classes=(ANOMALY,),
        roles=("defect",),
        preprocessing=Preprocessing(bit_depth=split.train.bit_depth),
        suppression=Suppression(iou=0.5),
        thresholds={ANOMALY: AT_LIMIT},
        ignored=ignored_areas(options),
        training={"images": len(good), "good_parts": len(good), "faulty_parts": len(faulty)},
    )
    if pairing is None:
        return _with_memory(card, without_odd_sizes(good, listener), faulty, split, {}, options, listener)
    designs, good = pairing.learn(good, card.ignored, listener)
    known = _of_known_designs(good, split, pairing.fits)
    designs = designs.model_copy(update={"remembered": pairing.digests(known)})
    fitted = Fitted(card.model_copy(update={"references": designs}), {})
    if known:
        faulty = [sample for sample in faulty if pairing.digests([sample])[0] in designs.remembered]
        return _with_memory(fitted.card, known, faulty, split, pairing.fits, options, listener)
    listener.say(
        f"The limits of the difference come from {counted(len(good), 'good piece')}."
        if len(good) >= ENOUGH_PIECES
        else f"With under {ENOUGH_PIECES} good pieces, only large differences are anomalies."
    )
    listener.say(
        f"With {LEAST_PIECES} of one design, the model also learns how they look, and finds fainter faults."
        + " Until then it cannot learn from faulty pieces." * bool(faulty)
    )
    return fitted


def _of_known_designs(good: Sequence[Sample], split: TrainingSplit, fits: Fits) -> list[Sample]:
    """The pieces of those designs that have enough for a memory."""
    by_design = defaultdict(list)
    for sample in good:
        by_design[fits[sample.path].reference].append(sample)
    return [sample for pieces in by_design.values() if _are_enough(pieces, split) for sample in pieces]


def _are_enough(good: Sequence[Sample], split: TrainingSplit) -> bool:
    return len(good) >= LEAST_PIECES and len({split.groups[each.path] for each in good}) > 1


def _require_enough(good: Sequence[Sample], split: TrainingSplit) -> None:
    if not _are_enough(good, split):
        pieces = counted(len({split.groups[sample.path] for sample in good}), "piece")
        raise DatasetError(
            f"There are {counted(len(good), 'usable good photograph')}, of {pieces}. "
            f"Give at least {LEAST_PIECES}, of different pieces: the limit is drawn around how they vary."
        )


def _with_memory(
    card: ModelCard,
    every: list[Sample],
    faulty: list[Sample],
    split: TrainingSplit,
    fits: Fits,
    options: Options,
    listener: Listener,
) -> Fitted:
    _require_enough(every, split)
    sizes = [upright_size(fits[s.path].reference) if fits else (s.width, s.height) for s in every]
    size = _size(sizes, options.size)
    good = in_turn(every, split.groups)[: min(MOST_PIECES, FEATURE_CELLS * CELL**2 // (size[0] * size[1]))]
    preprocessing = card.preprocessing.model_copy(update={"size": size})
    listener.say(
        f"Learning how {counted(len(good), 'good piece')} look"
        + (f", taken from across all {len(every)}." if len(good) < len(every) else ".")
    )
    reader = Reader(preprocessing, fits, bool(fits), RuleSet.ignoring(card.ignored))
    frames = shrunk(good, reader, size)
    if not fits:  # located pieces were screened against their reference
        frames = without_odd_frames(frames, listener)
        _require_enough(list(frames), split)
    if _of_one_piece([frame.pixels for frame in frames.values()]):
        listener.say(
            "These photographs differ by little more than noise. If they show one piece, other good pieces "
            "will not pass: photograph several."
        )
    name = full_name(options.backbone or RESNET18)

    def open_cnn(pictures: list[np.ndarray]) -> BackboneGraph:
        return cnn_graph(
            Backbone(name, (8, 16), pretrained=find_weights(name, options.backbone_weights)), pictures
        )

    remember = Remembering(
        split, reader, GOOD_PIECES, options, listener, open_cnn, partial(dinov2, options, listener)
    )
    memory = remember(frames, faulty, copies=LEAST_PICTURES - len(frames))
    learnt, settings, looks = memory.learnt, memory.settings, memory.looks
    share = abs(np.linalg.det(next(iter(looks.values())).to_frame))
    listener.say(
        f"Each is read at {settings.size[0]}x{settings.size[1]}, in cells of about "
        f"{CELL * np.sqrt(share * np.prod(sizes[0]) / np.prod(settings.size)):.0f} px of the photograph."
    )
    _say_what_to_expect(learnt, settings.expected_rejects, listener)

    fields: dict[str, Any] = {
        "architecture": {"backbones": [name, DINOV2][: len(settings.backbones)]},
        "preprocessing": preprocessing,
        "familiar": frame_limits(every, [frames[sample].measures for sample in looks]),
        "anomalies": settings,
        "training": card.training | {"images": len(looks), "good_parts": len(looks)},
    }
    held_out = [
        _scored(fits, *each)
        for each in zip(looks, looks.values(), learnt.heat, learnt.odd.tolist(), strict=True)
    ]
    return Fitted(card.model_copy(update=fields), memory.parts, held_out=held_out, notes=memory.notes)


def _scored(fits: Fits, sample: Sample, look: Look, heat: np.ndarray, odd: bool) -> ScoredPiece:
    score, fit = float(heat.max()), fits.get(sample.path)
    heat = look.over_frame(heat, fit.reference.size if fit else (sample.width, sample.height))
    if fit:
        heat = fit.map_to_photo(
            cv2.resize(heat, grid_of(fit.reference), interpolation=cv2.INTER_NEAREST_EXACT)
        )
    return ScoredPiece(sample, score, AnomalyMap(heat, (sample.width, sample.height)), odd=odd)


def _say_what_to_expect(learnt: Learnt, rejects: float, listener: Listener) -> None:
    listener.say(
        f"Expect about {rejects:.0f}% of good pieces to be rejected. Over the memory's limit, "
        "each scored without itself and its repeats: "
        f"{np.sum(learnt.scores >= 1)} of these {len(learnt.scores)}."
    )
    if learnt.reshot:
        listener.say(
            f"They look like about {learnt.reshot} pieces, each photographed again and again. For fewer "
            "rejects, photograph more pieces, or tell them apart with --group."
        )
    elif learnt.pieces < FEW_PIECES:
        listener.say(
            f"That is a rough figure from {learnt.pieces} pieces, and after a margin: the limit is "
            f"{1 / np.median(learnt.scores) - 1:.0%} above the typical piece's score. "
            "Add good pieces that fail with --from MODEL --good DIR."
        )


def _of_one_piece(pictures: Sequence[np.ndarray]) -> bool:
    changes = [cv2.blur(a.astype(np.float32) - b, (5, 5)) for a, b in pairwise(pictures)]
    return float(np.median([np.abs(change).max() for change in changes])) < NOISE


def _size(sizes: Sequence[tuple[int, int]], short_side: int | None) -> tuple[int, int]:
    sides = np.median(np.sort(sizes), axis=0)
    if short_side is None:
        return size_for(sizes, min(CELLS, float(np.prod(MOST_ENLARGEMENT * sides / CELL))))
    if (cells := (short_side / CELL) ** 2 * sides[1] / sides[0]) > MOST_CELLS:
        most = int(CELL * np.sqrt(MOST_CELLS * sides[0] / sides[1]))
        raise TrainingError(f"--size can be at most {most} for good pieces of this shape, not {short_side}.")
    return size_for(sizes, cells)
