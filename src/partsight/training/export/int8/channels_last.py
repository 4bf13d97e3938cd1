"""Rewrite the ends of a quantised graph, so that its maps keep their channels last. No result changes.

ONNX Runtime computes integer convolutions in that layout, and turns each map round for any node that wants
the other. A Transpose that is written here cancels against the one that it adds.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

TO_LAST, TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


class Nodes(list[onnx.NodeProto]):
    """A row of new nodes, each with one output. A number or list among the inputs becomes a constant."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self.prefix = prefix

    def add(self, kind: str, *inputs: str | int | list[int] | np.ndarray, **settings: object) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.append(helper.make_node(kind, names, [f"{self.prefix}/{len(self)}"], **settings))  # type: ignore[arg-type]
        return self[-1].output[0]

    def _constant(self, value: int | list[int] | np.ndarray) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.array(value)))


def keep_channels_last(graph: onnx.GraphProto) -> None:
    stored = {tensor.name: tensor for tensor in graph.initializer}
    floats = {node.output[0]: node for node in graph.node if node.op_type == "DequantizeLinear"}
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        new, source = Nodes(node.output[0]), floats.get(node.input[0]) if node.input else None
        if source and node.op_type == "Shape":
            node.input[0] = source.input[0]
        elif source and node.op_type == "Conv" and stored[node.input[1]].dims[2:] == [1, 1]:
            _multiply(new, source, numpy_helper.to_array(stored[node.input[1]]), node.input[2])
        elif source and node.op_type == "Gather" and not any(each.i for each in node.attribute):
            # Of a table of cells, only the rows that the second stage takes become floats.
            new.add("DequantizeLinear", new.add("Gather", source.input[0], node.input[1]), *source.input[1:])
        elif node.op_type == "Resize":
            _repeat(new, node.input[0], sizes=node.input[3])
        if new:
            new[-1].output[0] = node.output[0]
        nodes += new or [node]

    read = {name for node in nodes for name in node.input}
    del graph.node[:]
    graph.node.extend(node for node in nodes if node.output[0] in read or node.output[0] not in floats)
    for name in stored.keys() - read:
        graph.initializer.remove(stored[name])


def _multiply(new: Nodes, dequantising: onnx.NodeProto, weights: np.ndarray, bias: str) -> None:
    """One of the head's last layers, which are 1x1 convolutions in float."""
    maps, *steps = dequantising.input
    cells = new.add("DequantizeLinear", new.add("Transpose", maps, perm=TO_LAST), *steps)
    new.add("Transpose", new.add("Add", new.add("MatMul", cells, weights[:, :, 0, 0].T), bias), perm=TO_FIRST)


def _repeat(new: Nodes, maps: str, sizes: str) -> None:
    """The neck's nearest upsampling, by whole rows and cells where Resize would copy single bytes."""
    cells = new.add("Transpose", maps, perm=TO_LAST)
    for axis in 2, 1:
        before, after = new.add("Gather", new.add("Shape", cells), axis), new.add("Gather", sizes, axis + 1)
        nearest = new.add("Div", new.add("Mul", new.add("Range", 0, after, 1), before), after)
        cells = new.add("Gather", cells, nearest, axis=axis)
    new.add("Transpose", cells, perm=TO_FIRST)
