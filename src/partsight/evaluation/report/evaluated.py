"""The report that `evaluate` writes, on a model's folder or on anyone's detections."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from partsight._utils.odds import odds
from partsight.data.dataset import Sample
from partsight.detections import Detections
from partsight.evaluation.metrics.scoring import Scores
from partsight.evaluation.pieces import held_by_good, piece_score
from partsight.evaluation.report.anomalies import Anomalies, Piece, anomaly_page
from partsight.evaluation.report.page import report_page
from partsight.evaluation.report.subject import Subject
from partsight.evaluation.truth import Truth
from partsight.runtime.anomaly_map import ANOMALY, AnomalyMap
from partsight.runtime.detector import Detector
from partsight.runtime.model_folder import HISTORY, read_part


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
    return report_page(replace(subject, history=history), truth.dataset, found, scores)


def _anomalies(model: Detector, truth: Truth, found: Sequence[Detections], scores: Scores) -> Anomalies:
    threshold = scores.classes[0].threshold or 0

    def heat(_: Sample, rgb: np.ndarray) -> AnomalyMap:
        own = model.examine(rgb).anomalies
        assert own is not None
        return replace(own, heat=own.heat / odds(np.array(threshold)).astype(np.float32))

    pieces = zip(truth.dataset.samples, found, strict=True)
    return Anomalies([Piece(sample, piece_score(own, {ANOMALY: threshold})) for sample, own in pieces], heat)
