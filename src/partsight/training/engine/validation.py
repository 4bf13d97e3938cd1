"""Validation passes, within a share of the time."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from partsight.boxes import areas, centres, intersections
from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.evaluation.thresholds import LOWEST_SCORE
from partsight.geometry.fit import Fit
from partsight.geometry.pairing import paired
from partsight.runtime.detector import Detector
from partsight.training.pairing import Fits

EXPORT_CHECK_SIZES = ((613, 389), (301, 482), (448, 256))  # wide and tall, odd and even
TIMED_PIXELS = 1_000_000
SURE = 0.5  # a score that an untrained network does not give


def validate(
    detector: Detector,
    dataset: Dataset,
    seconds: float = math.inf,
    most_pixels: float = math.inf,
    least_objects: int = 0,
    fits: Fits | None = None,
) -> tuple[Dataset, list[Detections]]:
    """Detect in the images in order until the time is up. Gives those reached and their detections.

    A class that it has not found by then gets more images, until `least_objects` of it have been tried.

    Of a frame with over `most_pixels`, only that much around an object is read, and its other labels go.
    """
    deadline = time.monotonic() + seconds
    seen: list[Sample] = []
    found = []
    # A dark part of a frame is no sign of less light, and `detect` would not brighten it.
    for_parts = replace(detector, card=detector.card.model_copy(update={"light": None}))
    met = np.zeros(len(dataset.classes), int)
    for sample in dataset.samples:
        if (
            seen
            and time.monotonic() > deadline
            and (met[sample.labels[~sample.crowd]] >= least_objects).all()
        ):
            continue
        left, top, right, bottom = window = _window(detector, sample, most_pixels)
        reader = detector if window == [0, 0, sample.width, sample.height] else for_parts
        part = reader.detect_for_scoring(
            detector.read(sample.path)[top:bottom, left:right], LOWEST_SCORE, _fit(fits, sample, window)
        )
        found.append(replace(part, boxes=part.boxes + np.array([left, top, left, top])))
        seen.append(_within(sample, np.array([window], float)))
        met += np.bincount(seen[-1].labels[~seen[-1].crowd], minlength=len(met))
        met[[dataset.classes.index(name) for name in part[part.scores >= SURE].names]] = least_objects
    return dataset.with_samples(seen), found


def share_read(detector: Detector, dataset: Dataset, most_pixels: float) -> float:
    windows = np.array([_window(detector, sample, most_pixels) for sample in dataset.samples], float)
    return float(areas(windows).sum() / sum(sample.width * sample.height for sample in dataset.samples))


def frame_pixels(detector: Detector, sample: Sample) -> int:
    return math.prod(detector.card.preprocessing.frame_size(sample.width, sample.height))


def seconds_per_pixel(detector: Detector, dataset: Dataset, fits: Fits | None = None) -> float:
    """About how long `validate` takes for each pixel of a frame, from the time of a typical image."""
    typical = sorted(dataset.samples, key=lambda sample: frame_pixels(detector, sample))[len(dataset) // 2]
    left, top, right, bottom = window = _window(detector, typical, TIMED_PIXELS)
    started = time.monotonic()
    rgb = detector.read(typical.path)
    decoding, times = time.monotonic() - started, []
    for _ in range(2):  # the first also allocates
        started = time.monotonic()
        detector.detect_for_scoring(rgb[top:bottom, left:right], 1, _fit(fits, typical, window))
        times.append(time.monotonic() - started)
    share = (right - left) * (bottom - top) / (typical.width * typical.height)
    return (decoding + min(times) / share) / frame_pixels(detector, typical)


def non_square_frames(detector: Detector, dataset: Dataset, fits: Fits | None = None) -> Iterator[np.ndarray]:
    """Frames from pieces of real images around objects, never square, since a square hides swapped axes."""
    preprocessing = detector.card.preprocessing
    untiled = preprocessing.model_copy(update={"tile": None})
    for index, most in enumerate(EXPORT_CHECK_SIZES):
        sample = dataset.samples[index % len(dataset)]
        whole = np.array([sample.width, sample.height])
        factor = min(1 / preprocessing.scale_for(*whole), *(whole / most))
        left, top, right, bottom = window = _around_an_object(
            sample, np.maximum(1, np.multiply(most, factor)).astype(int)
        )
        frame = untiled.apply(detector.read(sample.path)[top:bottom, left:right])
        yield paired(frame, fit) if (fit := _fit(fits, sample, window)) else frame


def _fit(fits: Fits | None, sample: Sample, window: list[int]) -> Fit | None:
    return fits[sample.path].within(*window) if fits else None


def _window(detector: Detector, sample: Sample, most_pixels: float) -> list[int]:
    preprocessing, whole = detector.card.preprocessing, np.array([sample.width, sample.height])
    share = most_pixels / frame_pixels(detector, sample)
    # A model that resizes every image to one size would see a part of it enlarged.
    if share >= 1 or (not preprocessing.tile and (preprocessing.square or preprocessing.short_side)):
        return [0, 0, *whole.tolist()]
    return _around_an_object(sample, np.ceil(whole * math.sqrt(share)).astype(int))


def _around_an_object(sample: Sample, size: np.ndarray) -> list[int]:
    whole = np.array([sample.width, sample.height])
    middle = centres(sample.boxes)[0] if len(sample.boxes) else whole / 2
    corner = (middle - size / 2).clip(0, whole - size).astype(int)
    return [*corner.tolist(), *(corner + size).tolist()]


def _within(sample: Sample, window: np.ndarray) -> Sample:
    """The labels that a window shows. One that its edge cuts becomes a crowd, which need not be found."""
    visible = intersections(sample.boxes, window)[:, 0] / areas(sample.boxes)
    return replace(sample, crowd=sample.crowd | (visible < 0.99)).with_objects(visible > 0)
