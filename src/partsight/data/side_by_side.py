"""Work on a data set's images in as many threads as the cores and the memory allow."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from partsight.data.dataset import Sample
from partsight.images import decoding_threads

Made = TypeVar("Made")


def side_by_side(job: Callable[..., Made], samples: Sequence[Sample], *more: Sequence[object]) -> list[Made]:
    """Like `map`, in threads, for jobs that decode their image and so release the interpreter's lock."""
    with ThreadPoolExecutor(decoding_threads(max((s.width * s.height for s in samples), default=1))) as pool:
        return list(pool.map(job, samples, *more))
