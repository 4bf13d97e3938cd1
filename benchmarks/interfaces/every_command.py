"""Time every command and Python call on a small and a large input, beside the work that it cannot avoid.

    python -m benchmarks.interfaces.every_command MODEL DATA [--chessboard PHOTO] [--only WORD]

DATA is labelled with the model's classes. The small input is its first 4 images, and the large one all of
them; for one picture, an image and a 3x3 mosaic of it. The work is decoding with OpenCV and running the
bare network, shared out perfectly over the cores. For a command, starting Python with NumPy and OpenCV counts
as work too. Run nothing else meanwhile.
"""

import io
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

import partsight
from benchmarks.common.markdown import header, row
from benchmarks.common.processes import command_line
from benchmarks.common.rule_files import forbid_all
from benchmarks.common.script import parser_for, workplace
from benchmarks.common.stopwatch import milliseconds
from benchmarks.station.made_up_history import fill_history
from benchmarks.station.served import served
from partsight.data.reading import read_dataset
from partsight.data.writing import write_dataset
from partsight.images import find_images, read_rgb, save_image

SMALL, MOSAIC, PIECES = 4, 3, (1000, 50_000)
CORES = len(os.sched_getaffinity(0))
Job = Callable[[], object]


class Case(NamedTuple):
    name: str
    job: Job
    work: float  # s


def seconds(job: Job) -> float:
    """The best of as many tries as fit in half a second, and at least one."""
    times: list[float] = []
    while sum(times) < 0.5 and len(times) < 20:
        times.append(milliseconds(job) / 1000)
    return min(times)


def command(*arguments: object) -> None:
    ran = subprocess.run(command_line(*arguments), capture_output=True)
    assert ran.returncode in (0, 1, 3), ran.stderr


def encoding(rgb: np.ndarray) -> float:
    return seconds(lambda: Image.fromarray(rgb).save(io.BytesIO(), "JPEG"))


def serve(model: Path, rules: Path, history: Path, files: Sequence[Path], *, mark: bool = False) -> Path:
    """Start a station, upload each file and stop it."""
    with served(model, "--rules", rules, "--history", history) as (_, port):
        connection = HTTPConnection("127.0.0.1", port)
        for file in files:
            connection.request("POST", "/inspect", file.read_bytes())
            piece = json.load(connection.getresponse())["piece"]
            if mark:
                headers = {"Content-Type": "application/json"}
                connection.request("PUT", f"/pieces/{piece}/mark", '{"mark": "faulty"}', headers)
                assert json.load(connection.getresponse())["mark"]
        connection.close()
    return history


def on_a_set(model: Path, data: Path, rules: Path, new: Callable[[], Path], start: float) -> Iterator[Case]:
    files, detector = find_images(data), partsight.load(model)
    rgb = read_rgb(files[0])
    reading = len(files) * seconds(partial(cv2.imread, str(files[0]))) / CORES
    writing = len(files) * encoding(rgb) / CORES
    finding = reading + len(files) * seconds(partial(detector.graph, detector.card.frame(rgb)))
    inspect = "inspect", model, data, "--rules", rules
    yield Case("`check`", lambda: command("check", data), start + reading)
    yield Case("`convert`", lambda: command("convert", data, new(), "--format", "coco"), start + reading)
    yield Case("`detect`", lambda: command("detect", model, data), start + finding)
    yield Case("`inspect`", lambda: command(*inspect), start + finding)
    yield Case("`inspect --draw`", lambda: command(*inspect, "--draw", new()), start + finding + writing)
    yield Case("`evaluate`", lambda: command("evaluate", model, data), start + finding)
    report = "evaluate", model, data, "--report"
    yield Case("`evaluate --report`", lambda: command(*report, f"{new()}.html"), start + finding)
    yield Case("`qualify`", lambda: command("qualify", model, data, "--rules", rules), start + finding)
    yield Case("`compare`", lambda: command("compare", model, "--data", data), start + finding)
    yield Case("`enhance`", lambda: command("enhance", data, "--out", new()), start + reading + writing)
    yield Case("`serve`, from start to stop", lambda: serve(model, rules, new(), files), start + finding)
    marked = serve(model, rules, new(), files, mark=True)
    yield Case("`history marked`", lambda: command("history", "marked", marked, "--out", new()), start)
    yield Case("`history compare`", lambda: command("history", "compare", marked, model), start + 2 * finding)
    yield Case("`read_dataset()`", lambda: read_dataset(data), reading)
    yield Case("`detect()`", lambda: partsight.detect(detector, data), finding)
    yield Case("`inspect()`", lambda: partsight.inspect(model, data, rules), finding)
    yield Case("`evaluate()`", lambda: partsight.evaluate(model, data), finding)
    yield Case("`qualify()`", lambda: partsight.qualify(model, data, rules), finding)


def on_a_picture(model: Path, file: Path, rules: Path, frames: int) -> Iterator[Case]:
    rgb, detector = read_rgb(file), partsight.load(model)
    # One frame at a time, since the network is slower for each pixel of a huge one.
    one = np.ascontiguousarray(rgb[: len(rgb) // frames, : rgb.shape[1] // frames])
    network = frames**2 * seconds(partial(detector.graph, detector.card.frame(one)))
    found = detector.detect(rgb)
    inspector = partsight.load_inspector(model, rules, reference=file)
    yield Case("`read_rgb()`", lambda: read_rgb(file), seconds(partial(cv2.imread, str(file))))
    yield Case("`Detector.detect()`", lambda: detector.detect(rgb), network)
    yield Case("The same, down to a score of 0.001", lambda: detector.detect(rgb, min_score=0.001), network)
    yield Case("`Inspector.inspect()`, with a reference", lambda: inspector.inspect(rgb), network)
    yield Case("`draw()`", lambda: partsight.draw(rgb, found), seconds(partial(Image.fromarray, rgb)))


def on_a_history(pieces: int, new: Callable[[], Path], start: float) -> Iterator[Case]:
    fill_history(history := new(), pieces)
    yield Case(
        "`history export`", lambda: command("history", "export", history, "--csv", f"{new()}.csv"), start
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--chessboard", type=Path)
    parser.add_argument("--only", default="", help="only the rows whose names hold this")
    options = parser.parse_args()
    model, dataset = options.model, read_dataset(options.data)
    start = seconds(partial(subprocess.run, [sys.executable, "-c", "import numpy, cv2"]))
    with workplace() as folder:
        numbers, rules, file = count(), forbid_all(model, folder), dataset.samples[0].path

        def new() -> Path:
            return folder / str(next(numbers))

        sets = [new(), new()]
        for out, samples in zip(sets, (dataset.samples[:SMALL], dataset.samples), strict=True):
            write_dataset(dataset.with_samples(samples), out, "yolo")
        save_image(mosaic := folder / "mosaic.jpg", np.tile(read_rgb(file), (MOSAIC, MOSAIC, 1)))
        once = [
            Case("`--help`", lambda: command("--help"), start),
            Case("`load()`", lambda: partsight.load(model), 0),
            Case("`explain`", lambda: command("explain", model, file, "--out", new()), 0),
        ]
        if photo := options.chessboard:
            calibrate = "calibrate", photo, "--square-mm", 10, "--out"
            once.append(Case("`calibrate`", lambda: command(*calibrate, f"{new()}.json"), 0))

        header("ms", "Small", "Its work", "Large", "Its work")
        for cases in (
            *zip(*(on_a_set(model, each, rules, new, start) for each in sets), strict=True),
            *zip(
                on_a_picture(model, file, rules, 1), on_a_picture(model, mosaic, rules, MOSAIC), strict=True
            ),
            *zip(*(on_a_history(each, new, start) for each in PIECES), strict=True),
            *zip(once),
        ):
            if options.only in cases[0].name:
                times = [each for case in cases for each in (seconds(case.job), case.work)]
                row(cases[0].name, *(f"{1000 * each:,.0f}" if each else "" for each in [*times, 0, 0][:4]))


if __name__ == "__main__":
    main()
