"""Regroup a quantised graph's first convolution, so that it reads cells of 2x2 pixels.

ONNX Runtime's quick integer kernels need a multiple of four channels, and a picture has three, or a pair
six. With four times as many, and a kernel of half the side, the very same sums take half the time.
"""

import numpy as np
import onnx
from onnx import numpy_helper

from partsight.training.export.int8.channels_last import Nodes

ZERO_POINT, WEIGHTS = 2, 3  # among a QLinearConv's inputs


def read_in_cells(graph: onnx.GraphProto) -> None:
    """The graph starts by transposing `image`. Any stem but a plain one of stride 2 is left as it is."""
    (start,) = (node for node in graph.node if "image" in node.input)
    (stem,) = (node for node in graph.node if start.output[0] in node.input)
    settings = {each.name: each for each in stem.attribute}
    side = settings["kernel_shape"].ints[0]
    plain = {"kernel_shape": [side] * 2, "pads": [side // 2] * 4, "strides": [2, 2], "dilations": [1, 1]}
    if side % 2 == 0 or any(list(settings[name].ints) != wanted for name, wanted in plain.items()):
        return

    (stored,) = (tensor for tensor in graph.initializer if tensor.name == stem.input[WEIGHTS])
    lead = side // 2 % 2  # a row and a column of zeros, so that the kernel starts where a cell does
    weights = np.pad(numpy_helper.to_array(stored), [(0, 0), (0, 0), (lead, 1 - lead), (lead, 1 - lead)])
    cells, before = (side + 1) // 2, (side // 2 + lead) // 2
    channels = weights.shape[1]
    grouped = weights.reshape(-1, channels, cells, 2, cells, 2).transpose(0, 3, 5, 1, 2, 4)
    interleaved = grouped.reshape(-1, 2, channels, 2, cells, cells).swapaxes(1, 2)
    stored.CopyFrom(numpy_helper.from_array(interleaved.reshape(-1, 4 * channels, cells, cells), stored.name))
    settings["kernel_shape"].ints[:] = cells, cells
    settings["pads"].ints[:] = 2 * [before] + 2 * [cells - 1 - before]
    settings["strides"].ints[:] = 1, 1

    start.input[0] = "cells/image"
    for place, node in enumerate(_cells(channels, padding=stem.input[ZERO_POINT])):
        graph.node.insert(place, node)


def _cells(channels: int, padding: str) -> list[onnx.NodeProto]:
    """From (1, H, W, C) to (1, H/2, W/2, 4C). An odd side is filled up as the convolution would pad it."""
    nodes = Nodes("cells")
    add = nodes.add
    # Rows of bytes are padded many times faster than pixels of three.
    odd = add("Mul", add("Mod", add("Shape", "image", end=3), [1, 2, 2]), [0, 1, channels])
    rows = add("Pad", add("Reshape", "image", [1, 0, -1]), add("Concat", [0, 0, 0], odd, axis=0), padding)
    # Two rows are interleaved two bytes at a time, which is four times as quick as by pairs of pixels.
    halves = add("Div", add("Shape", rows, start=1, end=2), 2)
    pairs = add("Reshape", rows, add("Concat", halves, [2, -1, 2], axis=0))
    add(
        "Reshape",
        add("Transpose", pairs, perm=[0, 2, 1, 3]),
        add("Concat", [1], halves, [-1, 4 * channels], axis=0),
    )
    nodes[-1].output[0] = "cells/image"
    return nodes
