"""The one result type, which every model yields and everything downstream reads."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any, Self

import numpy as np

from partsight._tables import to_pandas
from partsight.errors import PartsightError
from partsight.odds import LAST_DIGIT, odds

COLUMNS = ("label", "score", "left", "top", "right", "bottom")
ROWS_SHOWN = 20  # in a notebook
BY_NAME = 'To pick a class by its name, write found["nut"], or found[["nut", "bolt"]] for several.'


class Labels(np.ndarray):
    """Class indices. NumPy would compare them with a name and find nothing, without a word."""

    def __eq__(self, other: object) -> Any:
        return np.asarray(self) == _not_a_name(other)

    def __ne__(self, other: object) -> Any:
        return np.asarray(self) != _not_a_name(other)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.isin:
            for given in (*args, *kwargs.values()):
                _not_a_name(given)
        return super().__array_function__(function, types, args, kwargs)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from labels is a plain array or number."""
        return np.asarray(array)[()]


def _names_in(given: Any) -> list[str]:
    """One name, or any collection of them; none if it is anything else."""
    if isinstance(given, np.ndarray):
        given = given.ravel().tolist() if given.dtype.kind in "OTU" else ()
    if isinstance(given, str) or not isinstance(given, Collection):
        given = [given]
    return list(map(str, given)) if all(isinstance(each, str) for each in given) else []


def _not_a_name(other: Any) -> Any:
    if _names_in(other):
        raise PartsightError(f"`labels` holds class numbers, and none equals {other!r}. {BY_NAME}")
    return other


@dataclass(frozen=True, eq=False)
class Detections:
    """The N objects found in one image. An image without objects gives zero rows."""

    boxes: np.ndarray  # (N, 4) left, top, right, bottom, in pixels of the upright original
    scores: np.ndarray  # (N,) from 0 to 1
    labels: np.ndarray  # (N,) indices into classes
    classes: tuple[str, ...]
    strengths: np.ndarray | None = (
        None  # (N,) the scores on the scale on which 1 is the limit, from `against`
    )

    def __post_init__(self) -> None:
        count = len(self.scores)
        shapes = (self.boxes.shape, self.scores.shape, self.labels.shape)
        if shapes != ((count, 4), (count,), (count,)):
            raise ValueError(f"boxes, scores and labels must have shapes (N, 4), (N,) and (N,), not {shapes}")
        object.__setattr__(self, "labels", self.labels.view(Labels))

    @classmethod
    def empty(cls, classes: tuple[str, ...]) -> Self:
        return cls(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.int64), classes)

    def __len__(self) -> int:
        return len(self.scores)

    def __contains__(self, name: str) -> bool:
        return bool(self[name])

    def __getitem__(self, which: Collection[str] | int | slice | Sequence[int] | np.ndarray) -> Self:
        """The rows of one class or several, by name; or those picked by a mask, indices or a slice."""
        if isinstance(which, bool):  # from `found.names == "nut"`
            raise PartsightError(f"`names` is a list, so comparing it gives one {which}. {BY_NAME}")
        if names := _names_in(which):
            which = np.isin(self.labels, [self._label(name) for name in names])
        elif isinstance(which, Collection) and not isinstance(which, np.ndarray):
            which = list(which)  # type: ignore[assignment]
        rows = np.atleast_1d(np.arange(len(self))[which])  # type: ignore[index]
        strengths = None if self.strengths is None else self.strengths[rows]
        return type(self)(self.boxes[rows], self.scores[rows], self.labels[rows], self.classes, strengths)

    def against(self, thresholds: Mapping[str, float]) -> Self:
        """With `strengths`: the odds of each score over the odds of its class's threshold."""
        least = np.array([thresholds[name] for name in self.classes])[self.labels]
        ratios = odds(self.scores) / odds(least)
        # Rounding must not move a box across its threshold.
        strengths = np.where(self.scores >= least, ratios.clip(min=1), ratios.clip(max=1 - LAST_DIGIT))
        return replace(self, strengths=strengths)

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

    def to_rows(self) -> list[dict[str, Any]]:
        """The rows under `COLUMNS`, with one value to a cell."""
        return [
            dict(zip(COLUMNS, (row["label"], row["score"], *row["box"]), strict=True))
            for row in self.to_records()
        ]

    def to_pandas(self) -> Any:
        """A DataFrame with one row for each object. It needs pandas to be installed."""
        return to_pandas(self.to_rows(), COLUMNS).astype(dict.fromkeys(COLUMNS[1:], float))

    def _label(self, name: str) -> int:
        if name not in self.classes:
            raise PartsightError(f"There is no class {name!r}. The classes are {list(self.classes)}.")
        return self.classes.index(name)

    def _repr_html_(self) -> str:
        rows = [COLUMNS, *(row.values() for row in self[:ROWS_SHOWN].to_rows())]
        cells = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in rows)
        body = "".join(f"<tr>{row}</tr>" for row in cells)
        return f"<table><caption>Objects: {len(self)}</caption>{body}</table>"
