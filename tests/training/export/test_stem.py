import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from partsight.runtime.session import open_graph
from partsight.training.export.int8.stem import read_in_cells


def quantised_stem(side, stride, rng):
    stored = {
        "one": np.float32(1),
        "grey": np.uint8(114),
        "weights": rng.integers(-64, 64, (16, 3, side, side), np.int8),
        "step": rng.uniform(0.001, 0.003, 16).astype(np.float32),
        "zero": np.zeros(16, np.int8),
        "bias": rng.integers(-9999, 9999, 16, np.int32),
    }
    settings = {"kernel_shape": [side] * 2, "pads": [side // 2] * 4, "strides": [stride] * 2}
    inputs = ["planes", "one", "grey", "weights", "step", "zero", "one", "grey", "bias"]
    graph = helper.make_graph(
        [
            helper.make_node("Transpose", ["image"], ["planes"], perm=[0, 3, 1, 2]),
            helper.make_node("QLinearConv", inputs, ["maps"], dilations=[1, 1], **settings),
        ],
        "stem",
        [helper.make_tensor_value_info("image", TensorProto.UINT8, [1, "height", "width", 3])],
        [helper.make_tensor_value_info("maps", TensorProto.UINT8, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in stored.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@pytest.mark.parametrize(
    ("side", "stride", "channels"), [(11, 2, 12), (7, 2, 12), (5, 2, 12), (3, 2, 12), (3, 1, 3), (4, 2, 3)]
)
def test_cells_give_the_same_bytes_as_pixels_on_odd_and_even_sides(side, stride, channels):
    rng = np.random.default_rng(0)
    model = quantised_stem(side, stride, rng)
    by_pixels = open_graph(model.SerializeToString())
    read_in_cells(model.graph)
    by_cells = open_graph(model.SerializeToString())
    assert next(each for each in model.graph.initializer if each.name == "weights").dims[1] == channels
    for size in (1, 1), (2, 9), (20, 32), (21, 32), (20, 33), (8, 34), (37, 15):
        frame = rng.integers(256, size=(*size, 3), dtype=np.uint8)
        np.testing.assert_array_equal(by_cells(frame)[0], by_pixels(frame)[0])
