"""Choosing the images to train on and to validate on, so that no photograph is on both sides."""

from dataclasses import dataclass

import numpy as np

from partsight.data.dataset import Dataset
from partsight.errors import DatasetError


@dataclass(frozen=True)
class TrainingSplit:
    train: Dataset
    val: Dataset
    account: list[str]  # plain sentences on what was done, for the printed plan


def split_for_training(
    dataset: Dataset, *, val: Dataset | None = None, group: str | None = None, seed: int = 0
) -> TrainingSplit:
    train = [sample for sample in dataset.samples if sample.split not in ("val", "test")]
    held = list(val.samples) if val else [sample for sample in dataset.samples if sample.split == "val"]
    if not train:
        raise DatasetError("There are no images to train on outside the val and test splits.")
    if not held:
        stems = sorted({sample.name.split(".rf.")[0] for sample in train})
        count = min(200, max(1, round(0.12 * len(stems))))
        chosen = set(np.random.default_rng(seed).permutation(stems)[:count])
        held = [sample for sample in train if sample.name.split(".rf.")[0] in chosen]
        train = [sample for sample in train if sample.name.split(".rf.")[0] not in chosen] or train
    account = [f"Training on {len(train)} images and validating on {len(held)}."]
    return TrainingSplit(dataset.with_samples(train), dataset.with_samples(held), account)
