"""Looking at the validation images, within a share of the time."""

import math
import time
from collections import Counter
from collections.abc import Iterator

import numpy as np

from partsight.boxes import centres
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.evaluation.thresholds import LOWEST_SCORE
from partsight.runtime.detector import Detector

EXPORT_CHECK_SIZES = ((613, 389), (301, 482), (448, 256))  # wide and tall, odd and even


def varied_first(dataset: Dataset) -> Dataset:
    """The images in an order of which every beginning has all classes and good parts, as far as it can."""
    met: Counter[int] = Counter()

    def turn(sample: Sample) -> int:
        kinds = set(sample.labels.tolist()) or {-1}
        met.update(kinds)
        return min(met[kind] for kind in kinds)

    shuffled = [dataset.samples[index] for index in np.random.default_rng(0).permutation(len(dataset))]
    return dataset.with_samples(sorted(shuffled, key=turn))


def look(detector: Detector, dataset: Dataset, seconds: float = math.inf) -> tuple[Dataset, list[Detections]]:
    """Detect in the images in order until the time is up. Gives those reached and their detections."""
    deadline = time.monotonic() + seconds
    found = []
    for sample in dataset.samples:
        found.append(detector.detect_for_scoring(sample.path, LOWEST_SCORE))
        if time.monotonic() > deadline:
            break
    return dataset.with_samples(dataset.samples[: len(found)]), found


def seconds_per_image(detector: Detector, dataset: Dataset) -> float:
    """About how long `look` takes for an average image, from the time of a typical one."""
    pixels = [math.prod(detector.card.preprocessing.frame_size(s.width, s.height)) for s in dataset.samples]
    typical = int(np.argsort(pixels)[len(pixels) // 2])
    times = []
    for _ in range(2):  # the first also allocates
        started = time.monotonic()
        detector.detect(dataset.samples[typical].path, min_score=1)
        times.append(time.monotonic() - started)
    return min(times) * float(np.mean(pixels)) / pixels[typical]


def non_square_frames(detector: Detector, dataset: Dataset) -> Iterator[np.ndarray]:
    """Frames from pieces of real images around objects, never square, since a square hides swapped axes."""
    preprocessing = detector.card.preprocessing
    for index, most in enumerate(EXPORT_CHECK_SIZES):
        sample = dataset.samples[index % len(dataset)]
        whole = np.array([sample.width, sample.height])
        factor = min(1 / preprocessing.scale_for(*whole), *(whole / most))
        size = np.maximum(1, np.multiply(most, factor)).astype(int)
        middle = centres(sample.boxes)[0] if len(sample.boxes) else whole / 2
        left, top = (middle - size / 2).clip(0, whole - size).astype(int)
        yield preprocessing.apply(detector.read(sample.path)[top : top + size[1], left : left + size[0]])
