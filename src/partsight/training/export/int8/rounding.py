"""Round the convolutions' weights to 7 bits, and take the mean of the error out through the biases.

After a ReLU no input is negative, so a filter's rounding errors add up to a steady offset.
"""

import copy
from collections.abc import Collection, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from partsight.runtime.session import import_onnxruntime

LEVELS = 64  # to each side of zero, as the quantiser will have them


def round_weights(model: onnx.ModelProto, layers: Collection[str], inputs: Sequence[np.ndarray]) -> None:
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes = [n for n in model.graph.node if n.op_type == "Conv" and n.name in layers and len(n.input) == 3]
    for node, means in zip(nodes, _channel_means(model, [n.input[0] for n in nodes], inputs), strict=True):
        weights, bias = (numpy_helper.to_array(stored[name]) for name in node.input[1:])
        for name, values in zip(node.input[1:], rounded(weights, bias, means), strict=True):
            stored[name].CopyFrom(numpy_helper.from_array(values, name))


def rounded(weights: np.ndarray, bias: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and bias that answer an input at its channels' `means` as the given ones do."""
    steps = np.abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(min=1e-30) / LEVELS
    coarse = (weights / steps).round() * steps
    groups = means.reshape(-1, weights.shape[1])
    read = groups.repeat(len(weights) // len(groups), axis=0)
    return coarse, bias + ((weights - coarse).sum(axis=(2, 3)) * read).sum(axis=1)


def _channel_means(model: onnx.ModelProto, maps: list[str], inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    probe = copy.deepcopy(model)
    names = [f"mean/{place}" for place in range(len(maps))]
    for source, name in zip(maps, names, strict=True):
        probe.graph.node.append(helper.make_node("GlobalAveragePool", [source], [name]))
        probe.graph.output.append(onnx.ValueInfoProto(name=name))
    session = import_onnxruntime().InferenceSession(
        probe.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    runs = [session.run(names, {model.graph.input[0].name: each}) for each in inputs]
    return [np.mean(own, axis=0).ravel() for own in zip(*runs, strict=True)]
