"""Detections as labels for a person to correct, or as PASCAL VOC's result files."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal, get_args
from urllib.parse import quote

import numpy as np

from partsight._utils.files import atomic_write
from partsight._utils.guard import NEW_FOLDER, guard_outputs
from partsight.boxes import areas
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.errors import PartsightError
from partsight.sources.feed import Feed
from partsight.sources.frame import Origin

LabelFormat = Literal["voc", "yolo", "coco", "labelme"]
FORMATS = get_args(LabelFormat)


class LabelWriter:
    """Gathers what `--labels-out` and `--voc-results` need, and writes their folders whole at the end."""

    def __init__(self, labels_out: Path | None, format: LabelFormat | None, voc_results: Path | None) -> None:
        if (labels_out is None) != (format is None) or format not in (None, *FORMATS):
            raise PartsightError(f"--labels-out DIR and --format {'|'.join(FORMATS)} go together. Give both.")
        self.labels_out, self.format, self.voc_results = labels_out, format, voc_results
        self.outputs = [(labels_out, NEW_FOLDER), (voc_results, NEW_FOLDER)]
        self.samples: list[Sample] = []
        self.scored: dict[str, Detections] = {}

    def require_image_files(self, feed: Feed) -> None:
        if (self.labels_out or self.voc_results) and feed.total != len(feed.files):
            raise PartsightError(
                "--labels-out and --voc-results describe image files. Give no video, camera or --watch."
            )
        stems = [PurePosixPath(file.name).stem for file in feed.files] if self.voc_results else []
        if len(set(stems)) < len(stems) or any(len(stem.split()) != 1 for stem in stems):
            raise PartsightError(
                "VOC's result files name images by stem, so stems must differ and hold no space."
            )

    def add(self, origin: Origin, size: tuple[int, int], found: Detections) -> None:
        if self.labels_out:
            no = np.zeros(len(found), bool)
            objects = found.boxes, np.asarray(found.labels), no, no, areas(found.boxes)
            self.samples.append(Sample(Path(origin.source), origin.name, *size, *objects))

    def add_scored(self, origin: Origin, found: Detections) -> None:
        self.scored[origin.name] = found

    def write(self, classes: tuple[str, ...]) -> list[str]:
        """Returns sentences for the user."""
        if self.voc_results:
            write_voc_results(self.voc_results, self.scored, classes)
        if not (self.labels_out and self.format and self.samples):
            return []
        from partsight.data.writing import write_dataset  # which `detect` seldom needs

        dataset = Dataset(classes, tuple(self.samples), format="model-labelled")
        return [
            *write_dataset(dataset, self.labels_out, self.format, copy_images=False),
            f"The labels in {self.labels_out} are model-labelled: check them before training on them.",
        ]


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
