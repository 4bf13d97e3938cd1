"""Data sets in Zhou and Guo's conditions: parts of 30 to 80 px, in changing light throughout."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.inputs.relight import relight_folder
from partsight.data.dataset import Dataset, Sample
from partsight.data.reading import read_dataset
from partsight.data.synthetic import draw_workpiece_set
from partsight.data.writing import write_dataset

AS_TAKEN = "usual"
LIGHTS = (AS_TAKEN, "dark", "bright", "spot")
PLATES, VALIDATION_PLATES = 1200, 40
SCREWS_SIDE = 256  # from 640, which makes the middle four fifths of the screws 35 to 72 px across
QUALITY = cv2.IMWRITE_JPEG_QUALITY, 95


def light_of(sample: Sample) -> str:
    return sample.path.stem.rpartition("-")[2]


def write_plates(data: Path, out: Path) -> None:
    """Each plate in one light. A fifth are for testing."""
    with TemporaryDirectory() as scratch:
        draw_workpiece_set(Path(scratch, "drawn"), count=PLATES)
        drawn, rng = read_dataset(Path(scratch, "drawn")), np.random.default_rng(0)
        seen = [sample for sample in drawn.samples if sample.split != "test"]
        splits = {
            "train": seen[:-VALIDATION_PLATES],
            "val": seen[-VALIDATION_PLATES:],
            "test": [sample for sample in drawn.samples if sample.split == "test"],
        }
        samples: list[Sample] = []
        for split, own in splits.items():
            mixed = [replace(own[index], split=split) for index in rng.permutation(len(own))]
            for place, light in enumerate(LIGHTS):
                samples += _relit(mixed[place :: len(LIGHTS)], light, Path(scratch, split))
        _write(drawn.with_samples(samples), out)


def write_screws(data: Path, out: Path) -> None:
    """There are only 100 photographs, so each comes in every light."""
    with TemporaryDirectory() as scratch:
        samples: list[Sample] = []
        for split in ("train", "test"):
            read = read_dataset(data / "screws" / split)
            own = [replace(sample, split=split) for sample in read.samples]
            for light in LIGHTS:
                samples += _relit(own, light, Path(scratch, split), SCREWS_SIDE)
        _write(read.with_samples(samples), out)


def _relit(samples: Sequence[Sample], light: str, scratch: Path, side: int | None = None) -> Iterator[Sample]:
    """With `side`, square pictures are first shrunk to it."""
    source = scratch / f"before-{light}"
    target = source if light == AS_TAKEN else scratch / light
    source.mkdir(parents=True)
    for sample in samples:
        name, pixels = f"{sample.path.stem}-{light}.jpg", cv2.imread(str(sample.path))
        if side:
            pixels, scale = (
                cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA),
                side / sample.width,
            )
            sample = replace(
                sample, width=side, height=side, boxes=sample.boxes * scale, areas=sample.areas * scale**2
            )
        cv2.imwrite(str(source / name), pixels, QUALITY)
        yield replace(sample, path=target / name, name=name)
    if target != source:
        relight_folder(source, target, light)


def _write(dataset: Dataset, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for folder, tested in (("train", False), ("test", True)):
        own = dataset.with_samples(s for s in dataset.samples if (s.split == "test") == tested)
        write_dataset(own, out / folder, "coco")
