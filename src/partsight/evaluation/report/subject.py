"""What a report is about."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from partsight.data.dataset import Dataset
from partsight.data.splitting.groups import find_groups
from partsight.evaluation.provenance import read_provenance
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector
from partsight.runtime.model_folder import HISTORY, read_part


@dataclass(frozen=True)
class Subject:
    name: str
    card: ModelCard | None = None  # None for a file of detections
    history: Sequence[dict[str, float]] = ()
    # Of the images that it is scored on:
    trained_on: int | None = 0  # or that are copies of images that it has met; None if that is not known
    tuned_on: int = 0


def describe(subject: Detector | Path, dataset: Dataset) -> Subject:
    if isinstance(subject, Path):
        return Subject(subject.name, trained_on=None)
    if (folder := subject.folder) is None:
        return Subject(f"a {subject.card.model} model", subject.card, trained_on=None)
    history, known = (
        read_part(folder, subject.card, HISTORY),
        read_provenance(folder).knows(find_groups(dataset)),
    )
    return Subject(folder.resolve().name, subject.card, json.loads(history), int(known.sum()))
