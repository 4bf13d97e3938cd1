"""Time the metrics against pycocotools, and compare their figures, on real labels and made-up detections.

    python -m benchmarks.labels.metric_speed DATA

The labels are those of DATA/pcb/test. Each image gets 300 detections: near misses and low-scoring clutter.
"""

from pathlib import Path
from time import process_time

import numpy as np

from benchmarks.common.coco_reference import coco_scores
from benchmarks.common.script import parser_for
from partsight.boxes import sides
from partsight.data.dataset import Dataset, Sample
from partsight.data.reading import read_dataset
from partsight.detections import Detections
from partsight.evaluation.metrics.scoring import score

DETECTIONS = 300


def guess(sample: Sample, classes: tuple[str, ...], rng: np.random.Generator) -> Detections:
    aimed_at = rng.integers(len(sample.boxes), size=DETECTIONS)
    error = rng.exponential(60, DETECTIONS)
    shift = error[:, None] * rng.normal(size=(DETECTIONS, 2))
    boxes = sample.boxes[aimed_at] + np.tile(shift, 2)
    return Detections(boxes, rng.random(DETECTIONS) / (1 + error), sample.labels[aimed_at], classes)


def coco_rows(image: int, boxes: np.ndarray, labels: np.ndarray, **columns: np.ndarray) -> list[dict]:
    columns |= {"category_id": labels, "bbox": np.hstack([boxes[:, :2], sides(boxes)])}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True), image_id=image) for row in rows]


def run_pycocotools(dataset: Dataset, found: list[Detections]) -> tuple[float, float]:
    """Its AP, and the seconds it takes once its input is loaded."""
    objects, results = [], []
    for image, (sample, one) in enumerate(zip(dataset.samples, found, strict=True)):
        objects += coco_rows(image, sample.boxes, sample.labels, area=sample.areas, iscrowd=sample.crowd)
        results += coco_rows(image, one.boxes, one.labels, score=one.scores)
    truth = {
        "images": [{"id": image} for image in range(len(dataset))],
        "categories": [{"id": label} for label in range(len(dataset.classes))],
        "annotations": [one | {"id": number} for number, one in enumerate(objects, start=1)],
    }
    theirs = coco_scores(truth, results)
    return theirs.ap, theirs.seconds


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds pcb")
    boards = read_dataset(parser.parse_args().data / "pcb" / "test")
    rng = np.random.default_rng(0)
    for count in (200, len(boards)):
        dataset = boards.with_samples(boards.samples[:count])
        found = [guess(sample, dataset.classes, rng) for sample in dataset.samples]
        start = process_time()
        ap = score(dataset, found).ap
        seconds = process_time() - start
        their_ap, their_seconds = run_pycocotools(dataset, found)
        print(
            f"{count} images: Partsight AP {ap:.6f} in {seconds:.2f} s, "
            f"pycocotools AP {their_ap:.6f} in {their_seconds:.2f} s"
        )


if __name__ == "__main__":
    main()
