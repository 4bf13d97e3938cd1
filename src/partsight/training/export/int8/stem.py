"""Regroup a quantised graph's first convolution, so that it reads cells of four pixels in a row.

ONNX Runtime's quick integer kernels need a multiple of four channels, and a picture has three, or a pair
six. A cell has four times as many, and gives two columns of the output. The very same sums then take under
half the time, and no byte of the picture has to move.
"""

import math

import numpy as np
import onnx
from onnx import numpy_helper

from partsight.training.export.int8.channels_last import TO_FIRST, TO_LAST, Nodes

ZERO_POINT, WEIGHTS, BY_FILTER = 2, 3, (4, 5, 8)  # among a QLinearConv's inputs
CELL = 4


def read_in_cells(graph: onnx.GraphProto) -> None:
    """The graph starts by transposing `image`. Any stem but a plain one of stride 2 is left as it is."""
    (start,) = (node for node in graph.node if "image" in node.input)
    (stem,) = (node for node in graph.node if start.output[0] in node.input)
    settings = {each.name: each for each in stem.attribute}
    side = settings["kernel_shape"].ints[0]
    plain = {"kernel_shape": [side] * 2, "pads": [side // 2] * 4, "strides": [2, 2], "dilations": [1, 1]}
    if side % 2 == 0 or any(list(settings[name].ints) != wanted for name, wanted in plain.items()):
        return

    stored = {tensor.name: tensor for tensor in graph.initializer}
    reach, weights = side // 2, numpy_helper.to_array(stored[stem.input[WEIGHTS]])
    before = math.ceil(reach / CELL)  # cells that the two columns read, beside their own
    after = (2 + reach) // CELL
    changed = {stem.input[WEIGHTS]: _in_cells(weights, CELL * before - reach, before + 1 + after)}
    for name in (name for place, name in enumerate(stem.input) if place in BY_FILTER):
        values = numpy_helper.to_array(stored[name])
        changed[name] = np.tile(values, 2) if values.ndim else values
    for name, values in changed.items():
        stored[name].CopyFrom(numpy_helper.from_array(values, name))
    settings["kernel_shape"].ints[1] = before + 1 + after
    settings["pads"].ints[:] = reach, before, reach, after
    settings["strides"].ints[1] = 1

    filters, channels = weights.shape[:2]
    first, last = _cells(channels, padding=stem.input[ZERO_POINT]), _columns("cells/pairs", filters)
    last[-1].output[0] = stem.output[0]
    start.input[0], stem.output[0] = first[-1].output[0], "cells/pairs"
    others = [node for node in graph.node if node not in (start, stem)]
    del graph.node[:]
    graph.node.extend([*first, start, stem, *last, *others])


def _in_cells(weights: np.ndarray, lead: int, cells: int) -> np.ndarray:
    """Each filter twice, `lead` pixels into a row of cells and two further."""
    filters, channels, side, _ = weights.shape
    rows = np.zeros((2, filters, channels, side, CELL * cells), weights.dtype)
    for column, left in enumerate((lead, lead + 2)):
        rows[column, ..., left : left + side] = weights
    by_cell = rows.reshape(2 * filters, channels, side, cells, CELL)
    return by_cell.transpose(0, 4, 1, 2, 3).reshape(2 * filters, CELL * channels, side, cells)


def _cells(channels: int, padding: str) -> Nodes:
    """From (1, H, W, C) to (1, H, W/4, 4C). The last cell is filled up as the convolution would pad it."""
    nodes = Nodes("cells/before")
    add = nodes.add
    # Rows of bytes are padded many times faster than pixels of three.
    missing = add("Mul", add("Mod", add("Neg", add("Shape", "image", start=2, end=3)), CELL), channels)
    rows = add("Pad", add("Reshape", "image", [1, 0, -1]), add("Concat", [0] * 5, missing, axis=0), padding)
    add("Reshape", rows, [1, 0, -1, CELL * channels])
    return nodes


def _columns(pairs: str, filters: int) -> Nodes:
    """From (1, 2F, H/2, W/4) to (1, F, H/2, W/2), without a column that only the filling gave."""
    nodes = Nodes("cells/after")
    add = nodes.add
    rows = add("Reshape", add("Transpose", pairs, perm=TO_LAST), [1, 0, -1])
    length = add("Mul", add("Div", add("Add", add("Shape", "image", start=2, end=3), 1), 2), filters)
    add("Transpose", add("Reshape", add("Slice", rows, [0], length, [2]), [1, 0, -1, filters]), perm=TO_FIRST)
    return nodes
