"""Training without labels, from references and good pieces.

Any number of pieces set the limits of the difference. From ten on, a patch memory learns them too, in their
reference's pose: it knows a shiny screw from an empty hole, which differ from the reference alike.
"""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from partsight._utils.text import counted, listed
from partsight.boxes import areas, clip
from partsight.data.dataset import Sample, varied_order
from partsight.data.splitting import TrainingSplit
from partsight.errors import TrainingError
from partsight.evaluation.report.anomalies import Anomalies, Piece, anomaly_page
from partsight.evaluation.report.subject import Subject
from partsight.geometry.difference import ENOUGH_PIECES, compare
from partsight.geometry.homography import resizing, size_of, transform_boxes
from partsight.geometry.pairing import upright
from partsight.images import save_image
from partsight.runtime.anomaly_map import ANOMALY, AT_LIMIT, AnomalyMap
from partsight.runtime.card import Designs, ModelCard, Suppression
from partsight.runtime.model_folder import FILES, HISTORY, REPORT, read_card, read_part
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.anomaly.correction import correct
from partsight.training.anomaly.good_pieces import LEAST_PIECES, MOST_PIECES, fit_good_pieces, pieces_of
from partsight.training.batches.cache import cache_folder
from partsight.training.export.package import Fitted
from partsight.training.listener import Listener
from partsight.training.options import Options
from partsight.training.pairing import Pairing


def fit_located_pieces(
    split: TrainingSplit, pairing: Pairing, options: Options, listener: Listener
) -> Fitted:
    good, faulty = pieces_of(split, options)
    if options.start_from:
        earlier = read_card(options.start_from)
        fitted = _corrected(options.start_from, earlier, split, pairing, options, listener)
        designs = pairing.card(good, earlier=earlier.references)
    else:
        designs = pairing.card(good)
        if remembered := _of_known_designs(good, split, pairing):
            with _upright(split, [*remembered, *_like(remembered, faulty, pairing)], pairing) as turned:
                fitted = fit_good_pieces(turned, options, listener)
            designs = designs.model_copy(update={"remembered": pairing.digests(remembered)})
        else:
            fitted = _by_difference(designs, good, faulty, pairing, listener)
    card = fitted.card.model_copy(update={"references": designs})
    return replace(fitted, card=card, parts=fitted.parts | pairing.parts)


def _of_known_designs(good: Sequence[Sample], split: TrainingSplit, pairing: Pairing) -> list[Sample]:
    """The pieces of those designs that have enough for a patch memory."""
    by_design: dict[str, list[Sample]] = {}
    for sample in good:
        by_design.setdefault(pairing.fits[sample.path].reference.sha256, []).append(sample)
    return [
        sample
        for pieces in by_design.values()
        if len(pieces) >= LEAST_PIECES and len({split.groups[each.path] for each in pieces}) > 1
        for sample in pieces
    ]


def _like(these: Sequence[Sample], others: Sequence[Sample], pairing: Pairing) -> list[Sample]:
    """Those of the `others` that have the design of one of `these`."""
    return pairing.of_designs(others, pairing.digests(these))


@contextmanager
def _upright(split: TrainingSplit, samples: Sequence[Sample], pairing: Pairing) -> Iterator[TrainingSplit]:
    """The split with only these pieces, as copies in the pose of their references."""
    kinds = [[(sample.truth, split.groups[sample.path])] for sample in samples]
    chosen = [samples[row] for row in varied_order(kinds)[: 2 * MOST_PIECES]]
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        copies = {s.path: _copied(s, pairing, Path(folder, f"{row}.bmp")) for row, s in enumerate(chosen)}
        train, val = (
            side.with_samples(copies[s.path] for s in side.samples if s.path in copies)
            for side in (split.train, split.val)
        )
        groups = {copy.path: split.groups[path] for path, copy in copies.items()}
        yield replace(split, train=train, val=val, groups=groups)


def _copied(sample: Sample, pairing: Pairing, path: Path) -> Sample:
    rgb, fit = pairing.read(sample)
    save_image(path, pixels := upright(rgb, fit))
    width, height = size = size_of(pixels)
    to_copy = resizing(fit.reference.size, size) @ np.linalg.inv(fit.homography)
    boxes = clip(transform_boxes(to_copy, sample.boxes).astype(float), width, height)
    return replace(sample, path=path, width=width, height=height, boxes=boxes, areas=areas(boxes))


def _corrected(
    folder: Path,
    earlier: ModelCard,
    split: TrainingSplit,
    pairing: Pairing,
    options: Options,
    listener: Listener,
) -> Fitted:
    """The earlier model, with whatever it knows beside the difference taught that these pieces are good."""
    teach: Callable[[TrainingSplit], Fitted] = partial(correct, folder, options=options, listener=listener)
    if earlier.has_classes:
        return teach(split)
    if not earlier.references:
        raise TrainingError(f"{folder} learnt its pieces as they lay. Leave out --from or --reference.")
    if known := pairing.of_designs(pieces_of(split, options)[0], earlier.references.remembered):
        with _upright(split, known, pairing) as turned:
            return teach(turned)
    names = [
        name for name in FILES if name in earlier.sha256 and (name != REPORT or (folder / name).exists())
    ]
    parts = {name: read_part(folder, earlier, name) for name in names}
    return Fitted(earlier, parts, history=json.loads(parts[HISTORY]))


def _by_difference(
    designs: Designs, good: Sequence[Sample], faulty: Sequence[Sample], pairing: Pairing, listener: Listener
) -> Fitted:
    def heat(sample: Sample, rgb: np.ndarray) -> AnomalyMap:
        fit = pairing.fits[sample.path]
        return AnomalyMap(compare(rgb, fit).heat(designs.limits_for(fit.reference.sha256)), fit.photo_size)

    shown = [*good[:MOST_PIECES], *faulty[:MOST_PIECES]]
    pieces = [Piece(sample, heat(sample, pairing.read(sample)[0]).peak) for sample in shown]
    notes = [
        f"The limits of the difference come from {counted(len(good), 'good piece')}."
        if len(good) >= ENOUGH_PIECES
        else f"With under {ENOUGH_PIECES} good pieces, only large differences are anomalies.",
        f"With {LEAST_PIECES} of one design, the model also learns how they look, and finds fainter faults.",
    ]
    if faulty:
        scores = [piece.score for piece in pieces if piece.sample in set(faulty)]
        notes.append(f"Of {counted(len(scores), 'faulty piece')}, {sum(s >= 1 for s in scores)} do not pass.")
    if odd := [piece.sample.name for piece in pieces[: min(len(good), MOST_PIECES)] if piece.score >= 1]:
        notes.append(f"Given as good, but over the limit: {listed(odd, most=10)}.")
    for sentence in notes:
        listener.say(sentence)
    card = ModelCard(
        model=ANOMALY,
        architecture={},
        classes=(ANOMALY,),
        preprocessing=Preprocessing(bit_depth=pairing.bit_depth),
        suppression=Suppression(iou=0.5),
        thresholds={ANOMALY: AT_LIMIT},
        training={"images": len(good), "good_parts": len(good), "faulty_parts": len(faulty)},
    )
    subject = Subject("a model of references and good pieces", card, notes=notes)
    return Fitted(card, {}, report=anomaly_page(subject, Anomalies(pieces, heat)))
