"""Time `detect` on a full-HD frame beside YOLO's bare networks, and say where its milliseconds go.

    python benchmarks/speed.py IMAGE MODEL... [--rounds 7]

Needs `pip install ultralytics` and `pip install --no-deps openvino`, which leaves its usage reports out.
Partsight imports neither. YOLO's networks have random weights, which take as long as trained ones.
Every round runs each contender once, on two threads.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from commands import row

import partsight
from partsight.images import read_rgb
from partsight.runtime.session import import_onnxruntime, open_graph

THREADS = 2
PEER = "yolo26n 1440x832 OpenVINO"
Contender = tuple[str, Callable[[], object]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("image", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    rgb = read_rgb(options.image)
    contenders = dict(each for model in options.models for each in ours(model, rgb))
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), redirect_stdout(sys.stderr):
        os.environ.update(YOLO_CONFIG_DIR=scratch, YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
        contenders |= dict(yolo("yolo26n", rgb))

    times = {name: [] for name in contenders}
    for _ in range(options.rounds + 1):
        for name, run in contenders.items():
            times[name].append(seconds(run))
    row("Contender", "ms", f"Speed against {PEER}")
    for name, each in times.items():
        row(name, 1000 * median(each[1:]), f"{median(times[PEER][1:]) / median(each[1:]):.2f}")

    first = f"import partsight; partsight.load({str(options.models[0])!r}).detect({str(options.image)!r})"
    starts = {
        "import": ["-c", "import partsight"],
        "--help": ["-m", "partsight", "--help"],
        "first detection": ["-c", first],
    }
    for name, arguments in starts.items():
        run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
        row(f"{name}, in a new process", round(1000 * median(seconds(run) for _ in range(3))), "-")


def seconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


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


def yolo(name: str, rgb: np.ndarray) -> Iterator[Contender]:
    import torch
    from ultralytics import YOLO

    import_onnxruntime()
    from onnxruntime import quantization

    torch.set_num_threads(THREADS)
    network = YOLO(f"{name}.yaml")
    for weights in network.model.parameters():  # equal tensors would be stored once, and not quantised
        weights.data += 0.01 * torch.rand_like(weights)
    for width, height in (1440, 832), (640, 384):
        path = Path(network.export(format="onnx", imgsz=(height, width), simplify=False, opset=17))
        planes = (cv2.resize(rgb, (width, height)).transpose(2, 0, 1)[None] / 255).astype(np.float32)
        yield f"{name} {width}x{height} OpenVINO", in_openvino(path, planes)
        yield f"{name} {width}x{height} float", session(path, planes)
        feeds = iter([{"images": planes}])
        reader = type("Frames", (), {"get_next": lambda _, feeds=feeds: next(feeds, None)})()
        quantization.quantize_static(
            path,
            "int8.onnx",
            reader,
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Mul", "Sigmoid", "Add", "Concat", "MaxPool", "Resize", "Split"],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        yield f"{name} {width}x{height} INT8", session(Path("int8.onnx"), planes)


def in_openvino(path: Path, planes: np.ndarray) -> Callable[[], object]:
    """In bfloat16, where the CPU has it."""
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": THREADS}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return partial(request.infer, [planes], share_inputs=True)


def session(path: Path, planes: np.ndarray) -> Callable[[], object]:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 3
    options.add_session_config_entry(
        "session.force_spinning_stop", "1"
    )  # or it would slow the next contender
    opened = onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    return lambda: opened.run(None, {"images": planes})


if __name__ == "__main__":
    main()
