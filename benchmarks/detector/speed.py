"""Time `detect` on a full-HD frame beside YOLO's bare networks, and say where its milliseconds go.

    python -m benchmarks.detector.speed IMAGE MODEL... [--rounds 25]

Every round runs each contender once, on two threads. YOLO is left out unless ultralytics and openvino
are installed. Run nothing else meanwhile.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

import partsight
from benchmarks.common.markdown import header, row
from benchmarks.common.script import Missing, parser_for, require, workplace
from benchmarks.common.stopwatch import milliseconds
from benchmarks.detector.yolo_graphs import THREADS, Contender, yolo
from partsight.images import read_rgb
from partsight.runtime.session import open_graph

ROUNDS = 25


def measure(image: Path, models: list[Path], rounds: int = ROUNDS) -> None:
    rgb = read_rgb(image)
    contenders = dict(each for model in models for each in ours(model, rgb))
    try:
        require("ultralytics", "openvino")
    except Missing as missing:
        print(f"\nYOLO26n is not measured. {missing}")
    else:
        with workplace() as scratch, chdir(scratch), redirect_stdout(sys.stderr):
            os.environ.update(YOLO_CONFIG_DIR=str(scratch), YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
            contenders |= dict(yolo("yolo26n", rgb))

    times = [[milliseconds(run) for run in contenders.values()] for _ in range(rounds + 1)]
    header("Contender", "ms")
    for name, ms in zip(contenders, np.median(times[1:], axis=0), strict=True):
        row(name, ms)

    first = f"import partsight; partsight.load({str(models[0])!r}).detect({str(image)!r})"
    starts = {
        "import": ["-c", "import partsight"],
        "--help": ["-m", "partsight", "--help"],
        "first detection": ["-c", first],
    }
    for name, arguments in starts.items():
        run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
        row(f"{name}, in a new process", round(median(milliseconds(run) for _ in range(3))))


def ours(model: Path, rgb: np.ndarray) -> Iterator[Contender]:
    detector = partsight.load(model, threads=THREADS)
    frame = detector.card.preprocessing.apply(rgb)
    name = f"{detector.card.model} {frame.shape[1]}x{frame.shape[0]}"
    yield f"{name} {'INT8' if detector.card.int8 else 'float'}", partial(detector.detect, rgb)
    yield f"{name}: resizing alone", partial(detector.card.frame, rgb)
    yield f"{name}: network alone", partial(detector.graph, frame)
    if detector.card.int8:
        in_float = replace(detector, graph=open_graph((model / "model.onnx").read_bytes(), THREADS))
        yield f"{name} float", partial(in_float.detect, rgb)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    measure(options.image, options.models, options.rounds)


if __name__ == "__main__":
    main()
