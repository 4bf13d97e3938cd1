"""YOLO's bare networks with random weights, which take as long as trained ones, in three engines.

They need `pip install ultralytics` and `pip install --no-deps openvino`, which leaves its usage reports out.
Partsight imports neither.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from partsight.runtime.session import import_onnxruntime

THREADS = 2
Contender = tuple[str, Callable[[], object]]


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
