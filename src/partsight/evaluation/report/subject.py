"""What a report is about."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from partsight.data.dataset import Dataset
from partsight.data.grouping import find_groups
from partsight.evaluation.provenance import read_provenance
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector
from partsight.runtime.model_folder import HISTORY, read_card, read_part


@dataclass(frozen=True)
class Subject:
    name: str
    card: ModelCard | None = None  # None for a file of detections
    history: Sequence[dict[str, float]] = ()
    # Of the images that it is scored on:
    trained_on: int = 0  # or that are copies of images that it has met
    tuned_on: int = 0


def describe(model_or_detections: str | os.PathLike[str] | Detector, dataset: Dataset) -> Subject:
    if isinstance(model_or_detections, Detector):
        return Subject(model_or_detections.card.model, model_or_detections.card)
    path = Path(model_or_detections)
    if not path.is_dir():
        return Subject(path.name)
    card, known = read_card(path), read_provenance(path).knows(find_groups(dataset))
    return Subject(path.resolve().name, card, json.loads(read_part(path, card, HISTORY)), int(known.sum()))
