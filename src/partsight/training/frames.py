"""The training images as the network reads them: decoded and resized once, then kept."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from partsight.data.dataset import Dataset
from partsight.images import read_rgb
from partsight.models.network import IGNORED
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.examples import Example

CACHE_BYTES = 1_500_000_000  # frames past this are decoded each time that they are needed
DECODED_AT_ONCE = 16


class Frames:
    def __init__(self, dataset: Dataset, preprocessing: Preprocessing) -> None:
        self.samples = dataset.samples
        self.preprocessing = preprocessing
        self.boxes = [
            sample.boxes * preprocessing.stretch(sample.width, sample.height) for sample in self.samples
        ]
        rows = np.array(
            [
                (image, row, sample.labels[row])
                for image, sample in enumerate(self.samples)
                for row in np.flatnonzero(~sample.crowd)
            ]
        )
        # For each class, the image and the row of each of its objects.
        self.objects_by_class = [rows[rows[:, 2] == label, :2] for label in range(len(dataset.classes))]
        self._cache: dict[int, np.ndarray] = {}
        self._room = CACHE_BYTES

    def __len__(self) -> int:
        return len(self.samples)

    def examples(self, images: Iterable[int]) -> Iterator[Example]:
        """The whole frames of these images, in order."""
        remaining = iter(images)
        while chunk := list(islice(remaining, DECODED_AT_ONCE)):
            missing = list(set(chunk) - self._cache.keys())
            with ThreadPoolExecutor(4) as pool:
                decoded = dict(zip(missing, pool.map(self._decode, missing), strict=True))
            for image, frame in decoded.items():
                if frame.nbytes <= self._room:
                    self._cache[image] = frame
                    self._room -= frame.nbytes
            for image in chunk:
                sample, frame = (
                    self.samples[image],
                    decoded[image] if image in decoded else self._cache[image],
                )
                yield Example(
                    frame, self.boxes[image], np.where(sample.crowd, IGNORED, sample.labels), sample.name
                )

    def _decode(self, image: int) -> np.ndarray:
        return self.preprocessing.apply(read_rgb(self.samples[image].path, self.preprocessing.bit_depth))
