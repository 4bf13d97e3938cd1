"""The training images as the network reads them: decoded and resized once, then kept."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import numpy as np

from partsight.data.dataset import Dataset, Sample
from partsight.images import decoding_threads, read_rgb
from partsight.models.network import IGNORED, UNLABELLED
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.batches.cache import FrameCache
from partsight.training.batches.examples import Example


class ImageStore:
    def __init__(self, dataset: Dataset, preprocessing: Preprocessing, held: Sequence[str] = ()) -> None:
        """`held` are the classes that images without labels may hold anywhere."""
        self.unlabelled = np.array([UNLABELLED - dataset.classes.index(name) for name in held], np.int64)
        self.samples, self.classes = dataset.samples, dataset.classes
        self.preprocessing = preprocessing
        self.boxes = [
            sample.boxes * preprocessing.stretch(sample.width, sample.height) for sample in self.samples
        ]
        rows = np.array(
            [
                (image, row, sample.labels[row])
                for image, sample in enumerate(self.samples)
                for row in np.flatnonzero(~sample.crowd)
            ],
            np.int64,
        ).reshape(-1, 3)
        # For each class, the image and the row of each of its objects.
        self.objects_by_class = [rows[rows[:, 2] == label, :2] for label in range(len(dataset.classes))]
        self.pixels = np.array([sample.width * sample.height for sample in self.samples])  # of the originals
        self._threads = decoding_threads(int(self.pixels.max()))
        self.cache = FrameCache(partial(_decode, self.samples, preprocessing), self._threads)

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


def _decode(samples: tuple[Sample, ...], preprocessing: Preprocessing, image: int) -> np.ndarray:
    return preprocessing.apply(read_rgb(samples[image].path, preprocessing.bit_depth))
