"""The training images as the network reads them: decoded and resized once, then kept."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from partsight.data.dataset import Dataset, Sample
from partsight.geometry.fit import Fit
from partsight.geometry.pairing import paired
from partsight.images import decoding_threads, read_rgb
from partsight.models.network import IGNORED, UNLABELLED
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches.cache import FrameCache
from partsight.training.batches.examples import Example


class ImageStore:
    def __init__(
        self,
        dataset: Dataset,
        preprocessing: Preprocessing,
        held: Sequence[str] = (),
        fits: Mapping[Path, Fit] | None = None,
    ) -> None:
        """`held` are the classes that images without labels may hold anywhere. `fits` make frames pairs."""
        self.unlabelled = np.array([UNLABELLED - dataset.classes.index(name) for name in held], np.int64)
        self.samples, self.classes = dataset.samples, dataset.classes
        self.preprocessing, self.pictures = preprocessing, 2 if fits else 1  # in each frame
        self.boxes = [
            sample.boxes * preprocessing.stretch(sample.width, sample.height) for sample in self.samples
        ]
        objects = [
            (image, row, sample.labels[row])
            for image, sample in enumerate(self.samples)
            for row in np.flatnonzero(~sample.crowd)
        ]
        rows = np.array(objects, np.int64).reshape(-1, 3)
        # For each class, the image and the row of each of its objects.
        self.objects_by_class = [rows[rows[:, 2] == label, :2] for label in range(len(dataset.classes))]
        self.pixels = np.array([sample.width * sample.height for sample in self.samples])  # of the originals
        self._threads = decoding_threads(int(self.pixels.max()))
        self.cache = FrameCache(partial(_decode, self.samples, preprocessing, fits), self._threads)

    def __len__(self) -> int:
        return len(self.samples)

    def examples(self, images: Iterable[int]) -> Iterator[Example]:
        """The whole frames of these images, in order."""
        remaining, threads = iter(images), self._threads
        while chunk := list(islice(remaining, 4 * threads if threads > 1 else 1)):
            decoded = {}
            if len(missing := list({image for image in chunk if image not in self.cache})) > 1:
                with ThreadPoolExecutor(threads) as pool:
                    decoded = dict(zip(missing, pool.map(self.cache.__getitem__, missing), strict=True))
            for image in chunk:
                sample = self.samples[image]
                frame = decoded[image] if image in decoded else self.cache[image]
                boxes, labels = self.boxes[image], np.where(sample.crowd, IGNORED, sample.labels)
                if not sample.labelled:
                    labels = self.unlabelled
                    boxes = np.tile([0.0, 0.0, *frame.shape[1::-1]], (len(labels), 1))
                yield Example(frame, boxes, labels, sample.name)


def _decode(
    samples: tuple[Sample, ...], preprocessing: Preprocessing, fits: Mapping[Path, Fit] | None, image: int
) -> np.ndarray:
    path = samples[image].path
    frame = preprocessing.apply(read_rgb(path, preprocessing.bit_depth))
    return paired(frame, fits[path]) if fits else frame
