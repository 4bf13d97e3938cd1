"""Which photographs a model has learnt from or was tuned on, so that they never pass for new ones."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from partsight.data.dataset import Dataset, Sample
from partsight.data.splitting import TrainingSplit
from partsight.data.splitting.duplicates import stand_for_copies
from partsight.data.splitting.groups import Groups, upload_of
from partsight.errors import ModelError
from partsight.runtime.model_folder import PHOTOGRAPHS, read_card, read_part


class Provenance(BaseModel):
    """Digests and signatures, which survive renaming and from which no picture can be made."""

    trained_on: list[str] = []  # digests of files
    validated_on: list[str] = []
    uploads: list[str] = []  # digests of the names that Roboflow's variants of either share
    signatures: dict[str, list[float]] = {}  # by digest; these survive saving again, resizing and turning

    def after(self, split: TrainingSplit) -> "Provenance":
        return self.adding(split.train.samples, split.val.samples, split.signatures)

    def adding(
        self, trained_on: Sequence[Sample], tuned_on: Sequence[Sample], signatures: Mapping[Path, np.ndarray]
    ) -> "Provenance":
        digests = {sample: digest(sample) for sample in (*trained_on, *tuned_on)}
        trained = {*self.trained_on, *map(digests.__getitem__, trained_on)}
        return Provenance(
            trained_on=sorted(trained),
            validated_on=sorted({*self.validated_on, *map(digests.__getitem__, tuned_on)} - trained),
            uploads=sorted({*self.uploads, *(_upload(s) for s in digests if ".rf." in s.path.name)}),
            signatures=self.signatures
            | {
                key: signatures[s.path].round(4).tolist()
                for s, key in digests.items()
                if s.path in signatures
            },
        )

    def sort(self, dataset: Dataset) -> tuple[list[Sample], list[Sample], list[Sample]]:
        """The very files that were trained on, those that were validated on, and the others."""
        places = dict.fromkeys(self.validated_on, 1) | dict.fromkeys(self.trained_on, 0)
        parts: tuple[list[Sample], list[Sample], list[Sample]] = [], [], []
        for sample in dataset.samples:
            parts[places.get(digest(sample), 2)].append(sample)
        return parts

    def knows(self, groups: Groups) -> np.ndarray:
        """Which of the images were trained or tuned on, or are copies of such a photograph."""
        files, uploads = {*self.trained_on, *self.validated_on}, set(self.uploads)
        known = stand_for_copies(groups.signatures, np.array(list(self.signatures.values())))
        known |= [digest(sample) in files or _upload(sample) in uploads for sample in groups.samples]
        return np.isin(groups.photograph, groups.photograph[known])


def read_provenance(model: Path | None) -> Provenance:
    if model is None:
        return Provenance()
    try:
        return Provenance.model_validate_json(read_part(model, read_card(model), PHOTOGRAPHS))
    except ValidationError as error:
        raise ModelError(f"{model / PHOTOGRAPHS} is damaged. Copy the whole folder again.") from error


def digest(sample: Sample) -> str:
    with sample.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _upload(sample: Sample) -> str:
    return hashlib.sha256(upload_of(sample.path).encode(errors="replace")).hexdigest()[:16]
