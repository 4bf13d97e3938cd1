"""The report that `evaluate` writes, on a model's folder or on anyone's detections."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from partsight._utils.odds import odds
from partsight.data.dataset import Sample
from partsight.data.side_by_side import side_by_side
from partsight.detections import Detections
from partsight.evaluation.metrics.scoring import Scores
from partsight.evaluation.pieces import held_by_good, is_good, piece_score
from partsight.evaluation.report.anomalies import Anomalies, Nearest, Piece, anomaly_page, heat_galleries
from partsight.evaluation.report.good_patches import GoodPatches
from partsight.evaluation.report.page import report_page
from partsight.evaluation.report.subject import Subject
from partsight.evaluation.truth import Truth
from partsight.runtime.anomaly_map import ANOMALY, AT_LIMIT, AnomalyMap
from partsight.runtime.detector import Detector
from partsight.runtime.model_folder import HISTORY, read_part

MOST_GOOD_PIECES = 24  # that are searched for the nearest patch


def page(
    model: Detector | Path, truth: Truth, found: Sequence[Detections], scores: Scores, known: int | None
) -> bytes:
    # Where the model has met some of the images, the scores' notes say so.
    subject = Subject("", trained_on=None if known is None else 0, data=truth.name)
    if isinstance(model, Path):
        return report_page(replace(subject, name=model.name), truth.dataset, found, scores)
    card, folder = model.card, model.folder
    name = folder.resolve().name if folder else f"a {card.model} model"
    subject = replace(subject, name=name, card=card, held=held_by_good(card), sha256=model.sha256)
    if not card.has_classes:
        return anomaly_page(replace(subject, notes=scores.notes), _anomalies(model, truth, found, scores))
    history = json.loads(read_part(folder, card, HISTORY)) if folder else ()
    heat_maps = heat_galleries(subject, _beside_classes(model, truth)) if card.anomalies else []
    return report_page(replace(subject, history=history), truth.dataset, found, scores, heat_maps)


def _beside_classes(model: Detector, truth: Truth) -> Anomalies:
    threshold = AT_LIMIT if ANOMALY in model.classes else model.thresholds.get(ANOMALY, AT_LIMIT)
    heat = partial(_heat, model, threshold)
    pieces = side_by_side(
        lambda each: Piece(each, heat(each, model.read(each.path)).peak), truth.dataset.samples
    )
    usual = [piece.sample for piece in pieces if piece.score < 1]
    return Anomalies(pieces, heat, _nearest_among(list(filter(is_good, usual)) or usual, model))


def _anomalies(model: Detector, truth: Truth, found: Sequence[Detections], scores: Scores) -> Anomalies:
    threshold, samples = scores.classes[0].threshold or 0, truth.dataset.samples
    pieces = [Piece(s, piece_score(own, {ANOMALY: threshold})) for s, own in zip(samples, found, strict=True)]
    heat = partial(_heat, model, threshold)
    # Training's forecast is for the limit that it chose.
    known = model.card.anomalies if threshold == AT_LIMIT else None
    good = [piece.sample for piece in pieces if is_good(piece.sample) and piece.score < 1]
    return Anomalies(pieces, heat, _nearest_among(good, model), known.expected_rejects if known else None)


def _heat(model: Detector, threshold: float, _: Sample, rgb: np.ndarray) -> AnomalyMap:
    own = model.anomaly_map(rgb)
    return replace(own, heat=own.heat / odds(np.array(threshold, np.float32)))


def _nearest_among(good: Sequence[Sample], model: Detector) -> Nearest | None:
    """A model holds no pictures, so the patches come from the good pieces that it is scored on."""
    if not good or not model.card.anomalies or model.card.references:
        return None
    preprocessing = model.card.preprocessing.without_ace()

    def features(rgb: np.ndarray) -> np.ndarray:
        return model.anomaly_model.features(preprocessing.apply(rgb))[-1]

    some = good[:: math.ceil(len(good) / MOST_GOOD_PIECES)]
    known = np.array(side_by_side(lambda sample: features(model.read(sample.path)), some))
    patches = GoodPatches(some, known, np.eye(len(some), dtype=bool), preprocessing.bit_depth)
    return lambda sample, rgb, window: patches.nearest(sample, features(rgb), window)
