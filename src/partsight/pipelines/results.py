"""The result for one image or frame, and those of a whole source."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

import numpy as np
from PIL import Image

from partsight._tables import to_pandas
from partsight.errors import ImageError
from partsight.images import jpeg_bytes
from partsight.sources.frame import Origin


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(ABC):
    origin: Origin
    error: str | None = None  # why there are no pixels, or why they could not be used
    pixels: Callable[[], np.ndarray] | None = field(default=None, repr=False)

    @property
    def rgb(self) -> np.ndarray:
        """The upright picture."""
        if self.pixels is None:
            raise ImageError(self.error)
        return self.pixels()

    @abstractmethod
    def annotated(self) -> np.ndarray | None:
        """What `--draw` writes for it, if anything."""

    @abstractmethod
    def to_json(self) -> Any:
        """Its line of `--json`."""

    @abstractmethod
    def tally(self) -> Counter[str]:
        """What it adds to the totals of its source."""

    def to_rows(self) -> list[dict[str, Any]]:
        """Its rows in a table."""
        return [self.to_json()]

    def draw(self) -> Image.Image:
        """The picture with the result on it, to `.save()` or `.show()`."""
        if (rgb := self.annotated()) is None:
            raise ImageError(self.error)
        return Image.fromarray(rgb)

    def _repr_jpeg_(self) -> bytes | None:
        rgb = self.annotated()
        return None if rgb is None else jpeg_bytes(rgb)


R = TypeVar("R", bound=Result)


class Results(Generic[R]):
    """One result for each image or frame, in order.

    They are either all there, like a list, or a stream: each is then made when it is asked for, and not kept.
    """

    COLUMNS: ClassVar[tuple[str, ...]] = ("image",)

    def __init__(self, coming: Generator[R, None, None], total: int | None, endless: bool = False) -> None:
        self.total, self.endless = total, endless  # `total` is known beforehand for image files alone
        self.errors = 0  # images and frames that could not be read
        self.dropped = 0  # frames that a live source gave faster than they were taken
        self._counts: Counter[str] = Counter()
        self._coming = coming
        self._kept: list[R] | None = None

    def collect(self, lighten: Callable[[R], R] = lambda result: result) -> Self:
        """Run to the end, and keep what `lighten` leaves of each result."""
        try:
            self._kept = [lighten(result) for result in self]
        finally:
            self.close()
        return self

    def __iter__(self) -> Iterator[R]:
        return self._stream() if self._kept is None else iter(self._kept)

    def __len__(self) -> int:
        return len(self._all())

    @overload
    def __getitem__(self, which: int) -> R: ...
    @overload
    def __getitem__(self, which: slice) -> list[R]: ...
    def __getitem__(self, which: int | slice) -> R | list[R]:
        return self._all()[which]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        amount = "a stream" if self._kept is None else len(self._kept)
        return f"<{type(self).__name__}: {amount}, counts={dict(self.counts())}, errors={self.errors}>"

    def close(self) -> None:
        """Leave a stream early: release the camera and close the files."""
        self._coming.close()

    def counts(self) -> Counter[str]:
        """The totals so far."""
        return self._counts.copy()

    def to_records(self) -> list[dict[str, Any]]:
        """The lines of `--json`."""
        return [result.to_json() for result in self._all()]

    def to_pandas(self) -> Any:
        return to_pandas((row for result in self._all() for row in result.to_rows()), self.COLUMNS)

    def _stream(self) -> Iterator[R]:
        for result in self._coming:
            self._counts += result.tally()
            self.errors += result.error is not None
            self.dropped += result.origin.dropped or 0
            yield result

    def _all(self) -> list[R]:
        if self._kept is None:  # a TypeError, which `list` takes for "no length"
            raise TypeError("A stream keeps no results. Loop over it, or leave out stream=True.")
        return self._kept
