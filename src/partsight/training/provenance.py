"""Which photographs a model has learnt from, so that training on from it never validates on them."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from partsight.data.dataset import Dataset, Sample
from partsight.data.splitting import TrainingSplit
from partsight.errors import ModelError
from partsight.runtime.model_folder import PHOTOGRAPHS, read_card, read_part


class Provenance(BaseModel):
    """Digests of files, which survive renaming and tell nothing about a picture."""

    trained_on: list[str] = []
    validated_on: list[str] = []

    def after(self, split: TrainingSplit) -> "Provenance":
        trained = {*self.trained_on, *map(digest, split.train.samples)}
        validated = {*self.validated_on, *map(digest, split.val.samples)} - trained
        return Provenance(trained_on=sorted(trained), validated_on=sorted(validated))

    def sort(self, dataset: Dataset) -> tuple[list[Sample], list[Sample], list[Sample]]:
        """The samples that were trained on, those that were validated on, and the new ones."""
        places = dict.fromkeys(self.validated_on, 1) | dict.fromkeys(self.trained_on, 0)
        parts: tuple[list[Sample], list[Sample], list[Sample]] = [], [], []
        for sample in dataset.samples:
            parts[places.get(digest(sample), 2)].append(sample)
        return parts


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
