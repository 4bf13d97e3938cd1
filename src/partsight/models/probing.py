"""A model folder's levels for one image, taken out of torch."""

from pathlib import Path

import numpy as np
import torch

from partsight.analysis.explain.levels import LevelArrays
from partsight.errors import ModelError
from partsight.geometry.references import ReferenceSource
from partsight.models.restoring import restore
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import load


def probe_levels(
    folder: Path, card: ModelCard, rgb: np.ndarray, reference: ReferenceSource | None = None
) -> list[LevelArrays]:
    fit = load(folder, reference=reference).locate(rgb) if card.is_paired else None
    frame = torch.from_numpy(card.frame(rgb, fit))
    network = restore(folder, card)
    with torch.no_grad():
        levels = network.levels(frame[None])
    if not all(part.isfinite().all() for _, *parts in levels for part in parts if part is not None):
        raise ModelError(f"{folder} gave values that are not numbers. Train it again.")
    return [
        LevelArrays(
            level.name,
            level.source.numpy(),
            None if level.fused is None else level.fused.numpy(),
            level.weights.detach().numpy(),
            level.boxes.numpy(),
            level.scores.numpy(),
        )
        for level in levels
    ]
