"""Detections as labels for a person to correct, or as PASCAL VOC's result files."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import numpy as np

from partsight._utils.files import atomic_write
from partsight._utils.guard import NEW_FOLDER, guard_outputs
from partsight.boxes import areas
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.errors import PartsightError
from partsight.outputs.results import Found


def as_sample(result: Found) -> Sample:
    found, (height, width) = result.detections, result.rgb.shape[:2]
    no = np.zeros(len(found), bool)
    return Sample(
        Path(result.origin.source),
        result.origin.name,
        width,
        height,
        found.boxes,
        found.labels,
        no,
        no,
        areas(found.boxes),
    )


def as_dataset(samples: Sequence[Sample], classes: tuple[str, ...]) -> Dataset:
    return Dataset(classes, tuple(samples), format="model-labelled")


def require_voc_names(names: Sequence[str]) -> None:
    stems = [PurePosixPath(name).stem for name in names]
    if len(set(stems)) < len(stems) or any(len(stem.split()) != 1 for stem in stems):
        raise PartsightError(
            "VOC's result files name images by stem, so stems must differ and hold no space."
        )


def write_voc_results(folder: Path, found: dict[str, Detections], classes: Sequence[str]) -> None:
    """One file for each class, as the VOC evaluation server takes them: `image score corners`."""
    guard_outputs((folder, NEW_FOLDER))
    with atomic_write(folder) as draft:
        draft.mkdir()
        for label, name in enumerate(classes):
            lines = []
            for image, detections in found.items():
                stem, own = PurePosixPath(image).stem, detections[detections.labels == label]
                for score, (left, top, right, bottom) in zip(own.scores, own.boxes, strict=True):
                    # VOC's corners are 1-based and inclusive.
                    lines.append(
                        f"{stem} {score:.6f} {left + 1:.1f} {top + 1:.1f} {right:.1f} {bottom:.1f}\n"
                    )
            # comp4 is the competition that allows outside training data, which ImageNet is.
            (draft / f"comp4_det_test_{quote(name, safe='')}.txt").write_text(
                "".join(lines), encoding="utf-8"
            )
