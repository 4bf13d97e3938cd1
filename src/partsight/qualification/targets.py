"""Thresholds for a stated miss rate, and storing them in the model."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from partsight.evaluation.provenance import Provenance
from partsight.evaluation.thresholds import LOWEST_SCORE
from partsight.runtime.model_folder import CARD, FILES, PHOTOGRAPHS, read_card, read_part, write_model


def threshold_for(scores: np.ndarray, miss_rate: float, current: float) -> float | None:
    """The highest threshold that is expected to miss no more than this share of new objects, if any is.

    `scores` has each object's, with NaN for one that was not found. A new object is as likely to fall in
    any gap between them as in another, so a threshold at the k-th lowest of n misses k in n + 1.
    """
    if not len(scores):
        return None
    rank = math.floor(miss_rate * (len(scores) + 1) + 1e-9)
    at = float(np.sort(np.nan_to_num(scores))[max(rank, 1) - 1])
    if at < LOWEST_SCORE:
        return None
    # Too few objects can show that a threshold is too high, but never that it may rise.
    return min(math.floor(at * 1e4) / 1e4, 1 if rank else current)


def store_thresholds(folder: Path, thresholds: Mapping[str, float], provenance: Provenance) -> None:
    """`provenance` includes the images that chose them, which are no longer evidence."""
    card = read_card(folder)
    kept = [name for name in card.sha256 if name in FILES and name != CARD and (folder / name).exists()]
    parts = {name: read_part(folder, card, name) for name in kept}
    parts[PHOTOGRAPHS] = provenance.model_dump_json().encode()
    card = card.model_copy(update={"thresholds": card.thresholds | dict(thresholds)})
    write_model(folder, card, parts, overwrite=True)
