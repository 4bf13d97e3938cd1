"""An exported graph in 8-bit integers, which a CPU runs about twice as fast."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from partsight.runtime.session import import_onnxruntime
from partsight.training.export.int8.channels_last import TO_FIRST, keep_channels_last
from partsight.training.export.int8.rounding import round_weights
from partsight.training.export.int8.stem import read_in_cells

PIXELS = "pixels"


class NotQuantisableError(ValueError):
    """The network has a form that these rewrites do not cover. Any other error is a fault."""


def quantise(graph: bytes, crops: Sequence[np.ndarray]) -> bytes:
    """The graph in integers, calibrated on (H, W, C) uint8 crops.

    Weights keep 7 bits: without VNNI, x86 adds two products in 16 bits, which 8 would overflow.
    """
    import_onnxruntime()
    from onnxruntime import quantization

    model = onnx.load_from_string(graph)
    _unshare_weights(model.graph)
    grey = _fold_normalising(model.graph)
    planes = [crop.transpose(2, 0, 1)[None].astype(np.float32) - grey for crop in crops]
    planes[0].flat[:2] = -grey, 255 - grey  # so that the input's quantised values are the pixels themselves
    layers = _features(model.graph)
    round_weights(model, layers, planes)

    class Crops(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return {PIXELS: planes.pop()} if planes else None

    with _quantiser_output() as path:
        quantization.quantize_static(
            model,
            path,
            Crops(),
            quant_format=quantization.QuantFormat.QOperator,
            nodes_to_quantize=layers,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        model = onnx.load(path)
    _take_pixels_as_they_are(model.graph, crops[0].shape[2])
    read_in_cells(model.graph)
    keep_channels_last(model.graph)
    return model.SerializeToString()


def quantise_products(graph: bytes, but: str) -> bytes:
    """For a transformer: 7-bit weights in its matrix products, whose inputs are scaled as they come.

    The layers whose names start with `but` stay in float.
    """
    import_onnxruntime()
    from onnxruntime import quantization

    with _quantiser_output() as path:
        model = onnx.load_from_string(graph)
        kept = [node.name for node in model.graph.node if node.name.startswith(but)]
        quantization.quantize_dynamic(
            model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=kept
        )
        return path.read_bytes()


def _unshare_weights(graph: onnx.GraphProto) -> None:
    """Give each layer its own tensors, as the quantiser needs. The exporter stores equal ones once."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if node.op_type == "Identity" and node.input[0] in stored:
            graph.initializer.append(stored[node.input[0]])
            graph.initializer[-1].name = node.output[0]
            graph.node.remove(node)


def _fold_normalising(graph: onnx.GraphProto) -> int:
    """Move the mean and deviation into the first convolution, which then reads pixels less one grey level.

    That level, which is returned, stands in for the mean colour in the padding.
    """
    by_kind = {node.op_type: node for node in reversed(graph.node)}
    subtract, divide, first = by_kind["Sub"], by_kind["Div"], by_kind["Conv"]
    stored = {tensor.name: tensor for tensor in graph.initializer}
    readers = [node for node in graph.node if divide.output[0] in node.input]
    names = subtract.input[1], divide.input[1], *first.input[1:]
    if readers != [first] or len(names) != 4 or not stored.keys() >= set(names):
        raise NotQuantisableError("it does not start with a plain convolution")
    mean, deviation, weights, bias = (numpy_helper.to_array(stored[name]) for name in names)
    grey, weights = round(float(mean.mean())), weights / deviation
    for place, values in (1, weights), (2, bias + (weights * (grey - mean)).sum(axis=(1, 2, 3))):
        first.input[place] = f"folded/{place}"
        graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), first.input[place]))
    first.input[0] = PIXELS
    unused = {"image"}
    for node in list(graph.node):
        if unused.intersection(node.input):
            unused.update(node.output)
            graph.node.remove(node)
    for name in names:
        if not any(name in node.input for node in graph.node):
            graph.initializer.remove(stored[name])
    shape = [1, weights.shape[1], "height", "width"]
    graph.input[0].CopyFrom(helper.make_tensor_value_info(PIXELS, TensorProto.FLOAT, shape))
    return grey


def _features(graph: onnx.GraphProto) -> list[str]:
    """The layers that lead up to a convolution, and those that lay their maps out as tables of cells.

    The last layers, the decoding of boxes and the second stage stay in float.
    """
    wanted = {node.input[0] for node in graph.node if node.op_type == "Conv"}
    names = []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            names.append(node.name)
            wanted.update(node.input[:1] if node.op_type == "Resize" else node.input)
    for node in graph.node:
        if node.op_type in ("Transpose", "Reshape") and node.input[0] in wanted:
            names.append(node.name)
            wanted.update(node.output)
    return names


def _take_pixels_as_they_are(graph: onnx.GraphProto, channels: int) -> None:
    (node,) = (node for node in graph.node if PIXELS in node.input)
    node.CopyFrom(helper.make_node("Transpose", ["image"], list(node.output), perm=TO_FIRST))
    shape: list[str | int] = [1, "height", "width", channels]
    graph.input[0].CopyFrom(helper.make_tensor_value_info("image", TensorProto.UINT8, shape))


@contextmanager
def _quantiser_output() -> Iterator[Path]:
    """A temporary file. Meanwhile the root logger has a handler, or the quantiser's advice would add one."""
    root, handler = logging.getLogger(), logging.NullHandler()
    root.addHandler(handler)
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder) / "int8.onnx"
    finally:
        root.removeHandler(handler)
