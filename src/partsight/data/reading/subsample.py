"""Decoding a set's images once, or only as many of them as a time allows."""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from partsight.data.dataset import varied_order
from partsight.data.formats.annotations import Record
from partsight.data.reading.repair import Photograph
from partsight.errors import ImageError
from partsight.images import probe

THREADS = 4
BATCH = 8  # images between two readings of the clock
FEW_IMAGES, LEAST_IMAGES = 30, 10  # read even if that takes twice the time, and whatever it takes
SHARE_OF_TIME = 0.4  # the rest goes on the search for copies, which decodes each image again


@dataclass(frozen=True)
class Allowance:
    """How many images to read, besides a test split. A `limit` replaces the clock, and so repeats."""

    seconds: float | None = None
    limit: int | None = None


@dataclass(frozen=True)
class Opened:
    photographs: list[Photograph]
    left_out: set[Path]
    limit: int | None  # that leaves out the same images


def open_images(records: Mapping[Path, Record], needed: Collection[Path], allowance: Allowance) -> Opened:
    """Rare classes are left out last, and `needed` images never. A damaged image is its record's fault."""

    def examine(path: Path) -> Photograph | None:
        try:
            return Photograph(path, probe(path))
        except ImageError as error:
            records[path].image_fault = str(error)
            return None

    optional = [path for path in records if path not in needed]
    kinds = [
        {shape.name for _, shape in records[path].shapes} or {str(records[path].truth)} for path in optional
    ]
    optional = [optional[index] for index in varied_order(kinds)]
    start = perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        found = dict(zip(needed, pool.map(examine, needed), strict=True))
        for batch in _batches(optional, allowance, spent=perf_counter() - start):
            found.update(zip(batch, pool.map(examine, batch), strict=True))
    left_out = records.keys() - found.keys()
    photographs = [photograph for path in records if (photograph := found.get(path))]
    return Opened(photographs, left_out, len(optional) - len(left_out) if left_out else None)


def _batches(paths: list[Path], allowance: Allowance, spent: float) -> Iterator[list[Path]]:
    if allowance.seconds is None or allowance.limit is not None:
        yield paths[: allowance.limit]
        return
    seconds = SHARE_OF_TIME * allowance.seconds
    # Needed images may take half of the time from the others, but no more.
    start = perf_counter() - min(spent, seconds / 2)
    yield paths[:LEAST_IMAGES]
    for taken in range(LEAST_IMAGES, len(paths), BATCH):
        if perf_counter() - start > (2 * seconds if taken < FEW_IMAGES else seconds):
            return
        yield paths[taken : taken + BATCH]
