"""The one result type, which every model yields and everything downstream reads."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """The N objects found in one image. An image without objects gives zero rows."""

    boxes: np.ndarray  # (N, 4) left, top, right, bottom, in pixels of the upright original
    scores: np.ndarray  # (N,) from 0 to 1
    labels: np.ndarray  # (N,) indices into classes
    classes: tuple[str, ...]

    def __post_init__(self) -> None:
        count = len(self.scores)
        shapes = (self.boxes.shape, self.scores.shape, self.labels.shape)
        if shapes != ((count, 4), (count,), (count,)):
            raise ValueError(f"boxes, scores and labels must have shapes (N, 4), (N,) and (N,), not {shapes}")

    @classmethod
    def empty(cls, classes: tuple[str, ...]) -> Self:
        return cls(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.int64), classes)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: int | slice | list[int] | np.ndarray) -> Self:
        """The rows picked by a mask, indices, a slice or one index."""
        rows = np.atleast_1d(np.arange(len(self))[which])
        return type(self)(self.boxes[rows], self.scores[rows], self.labels[rows], self.classes)

    @property
    def names(self) -> list[str]:
        """The class name of each row."""
        return [self.classes[label] for label in self.labels]

    def counts(self) -> Counter[str]:
        return Counter(self.names)

    def to_records(self) -> list[dict[str, Any]]:
        """The rows as `detect --json` writes them."""
        boxes = self.boxes.astype(float).round(2).tolist()
        scores = self.scores.astype(float).round(6).tolist()
        return [
            {"label": name, "score": score, "box": box}
            for name, score, box in zip(self.names, scores, boxes, strict=True)
        ]
