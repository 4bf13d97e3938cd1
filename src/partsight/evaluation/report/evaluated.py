"""The report that `evaluate` writes, on a model's folder or on anyone's detections."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from partsight.data.dataset import Sample
from partsight.data.side_by_side import side_by_side
from partsight.detections import Detections
from partsight.evaluation.metrics.scoring import Scores
from partsight.evaluation.report.anomalies import ScoredPiece, anomaly_page, heat_galleries
from partsight.evaluation.report.page import report_page
from partsight.evaluation.report.subject import Subject
from partsight.evaluation.truth import Truth
from partsight.odds import odds
from partsight.runtime.anomaly_map import ANOMALY, AT_LIMIT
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
    subject = replace(subject, name=name, card=card, sha256=model.sha256)
    if not card.has_classes:
        threshold = scores.classes[0].threshold or 0
        # Training's forecast is for the limit that it chose.
        expected = card.anomalies.expected_rejects if card.anomalies and threshold == AT_LIMIT else None
        return anomaly_page(
            replace(subject, notes=scores.notes), _scored(model, truth, threshold), model, expected
        )
    history = json.loads(read_part(folder, card, HISTORY)) if folder else ()
    threshold = AT_LIMIT if ANOMALY in model.classes else model.thresholds.get(ANOMALY, AT_LIMIT)
    heat_maps = heat_galleries(_scored(model, truth, threshold), model) if card.anomalies else []
    return report_page(replace(subject, history=history), truth.dataset, found, scores, heat_maps)


def _scored(model: Detector, truth: Truth, threshold: float) -> list[ScoredPiece]:
    def scored(sample: Sample) -> ScoredPiece:
        own = model.anomaly_map(sample.path)
        own = replace(own, heat=own.heat / odds(np.array(threshold, np.float32)))
        return ScoredPiece(sample, own.peak, own)

    return side_by_side(scored, truth.dataset.samples)
