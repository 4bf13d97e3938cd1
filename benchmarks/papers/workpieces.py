"""Test Zhou and Guo's ACE and 12 anchors in their own conditions, beside the default model.

    python -m benchmarks.papers.workpieces DATA plates|screws --steps N --keep DIR [--variants NAME...]
    python -m benchmarks.papers.workpieces DATA plates|screws --steps N N N --keep DIR --plateau

The second form finds the steps at which a variant's validation figures level off, and leaves the test images
alone. The same command goes on where it was broken off.
"""

import os
from pathlib import Path

import numpy as np
import torch

from benchmarks.common.markdown import header, row
from benchmarks.common.processes import model_card, side_by_side
from benchmarks.papers.equal_steps import Run, frames_per_second, mean_and_spread, study_parser
from benchmarks.papers.workpiece_sets import LIGHTS, SCREWS_SIDE, light_of, write_plates, write_screws
from partsight import Detector, load
from partsight.boxes import iou
from partsight.data.dataset import Dataset
from partsight.data.reading import read_dataset
from partsight.evaluation.metrics.scoring import score
from partsight.models.faster_rcnn.network import FasterRcnn
from partsight.models.restoring import restore
from partsight.runtime.detector import AP_MIN_SCORE
from partsight.training.engine.hardware import has_bfloat16

# For each set: how it is written, and the size at which Faster R-CNN reads its pictures as they are.
SETS = {"plates": (write_plates, ""), "screws": (write_screws, f"--size {SCREWS_SIDE}")}
BASELINE = "--model faster-rcnn --batch 1"
# For each variant: its options, and its steps for each of the baseline's.
VARIANTS = {
    "9-anchors": (BASELINE, 1),
    "12-anchors": (f"{BASELINE} --anchor-scales 64,128,256,512", 1),
    "ace": (f"{BASELINE} --ace", 1),
    "both": (f"{BASELINE} --anchor-scales 64,128,256,512 --ace", 1),
    "both-alternating": ("--model ace-faster-rcnn --alternating", 3),  # as in the full schedules
}
DEFAULT, DEFAULT_STEPS = "default", 3000  # about what two minutes on two cores give
PROPOSAL_IOUS = (0.5, 0.7, 0.9)
TIMED_IMAGES = 12

Figures = dict[str, float]


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--steps", type=int, nargs="+", required=True)
    parser.add_argument("--variants", nargs="+", choices=[*VARIANTS, DEFAULT], default=[*VARIANTS, DEFAULT])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--plateau", action="store_true")
    options = parser.parse_args()
    if len(options.steps) > 1 and not options.plateau:
        parser.error("several --steps need --plateau")
    (write, size), keep = SETS[options.set], options.keep / options.set
    if not (keep / "test").exists():
        write(options.data, keep)
    threads = max(1, len(os.sched_getaffinity(0)) // options.jobs)
    torch.set_num_threads(threads)

    def run_of(variant: str, steps: int, seed: int) -> Run:
        if variant == DEFAULT:
            return Run(variant, "own", DEFAULT_STEPS, seed)
        return Run(variant, options.backbone, steps * VARIANTS[variant][1], seed)

    def train(run: Run) -> Path:
        if run.variant == DEFAULT:
            return run.train(keep / "train", keep, "")
        return run.train(keep / "train", keep, f"{VARIANTS[run.variant][0]} {size} --backbone {run.backbone}")

    if options.plateau:
        runs = [run_of(variant, steps, 0) for variant in options.variants for steps in options.steps]
        header("Variant", "Steps", "Validation VOC07 mAP", "AP")
        for run, model in zip(runs, side_by_side(train, runs, options.jobs), strict=True):
            validation = model_card(model)["validation"]
            row(run.variant, run.steps, validation["voc07_map"], validation["ap"])
        return

    test = read_dataset(keep / "test")

    def figures(run: Run) -> Figures:
        detector = load(train(run), threads=threads)
        return accuracy(detector, test) | proposal_recall(detector, test)

    (steps,) = options.steps
    runs = [run_of(variant, steps, seed) for seed in range(options.seeds) for variant in options.variants]
    results = list(side_by_side(figures, runs, options.jobs))
    count, columns = len(options.variants), list(dict.fromkeys(name for each in results for name in each))
    timed = [sample.path for sample in test.samples[:: len(test) // TIMED_IMAGES]]
    speeds = frames_per_second([keep / run.name for run in runs[:count]], timed)
    header("Variant", "Steps", *columns, "Frames/s")
    for place, (run, speed) in enumerate(zip(runs, speeds, strict=False)):
        own = results[place::count]
        cells = (mean_and_spread([each[name] for each in own]) if name in own[0] else "" for name in columns)
        row(run.variant, run.steps, *cells, f"{speed:.3g}")


def accuracy(detector: Detector, test: Dataset) -> Figures:
    """Through the export: over all the images, and then AP in each light."""
    found = [detector.detect_for_scoring(detector.read(sample.path), AP_MIN_SCORE) for sample in test.samples]
    whole = score(test, found)
    figures = {"VOC07 mAP": whole.voc07_map, "AP": whole.ap}
    for light in LIGHTS:
        own = [place for place, sample in enumerate(test.samples) if light_of(sample) == light]
        figures[light] = score(test.with_samples(test.samples[i] for i in own), [found[i] for i in own]).ap
    return figures


def proposal_recall(detector: Detector, test: Dataset) -> Figures:
    """The share of the objects that one of an image's 300 proposals covers. The export does not give them."""
    network = restore(detector.folder, detector.card)
    if not isinstance(network, FasterRcnn):
        return {}
    network.to(memory_format=torch.channels_last)
    preprocessing, best = detector.card.preprocessing, []
    with torch.inference_mode(), torch.autocast("cpu", enabled=has_bfloat16(torch.device("cpu"))):
        for sample in test.samples:
            frame = torch.tensor(preprocessing.apply(detector.read(sample.path)))
            _, regions = network.proposals(frame[None])
            objects = sample.boxes * preprocessing.stretch(sample.width, sample.height)
            best.append(iou(objects, regions.numpy()).max(axis=1, initial=0))
    return {f"Recall at {least}": 100 * np.mean(np.concatenate(best) >= least) for least in PROPOSAL_IOUS}


if __name__ == "__main__":
    main()
