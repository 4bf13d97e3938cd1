import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from torch.nn import functional

from partsight.runtime.model_folder import GRAPH
from partsight.training.export.int8 import quantise as quantising
from partsight.training.export.int8.rounding import round_weights, rounded


@pytest.mark.parametrize(
    ("filters", "groups", "side"), [(5, 1, 1), (4, 1, 3), (6, 6, 3), (12, 6, 5), (4, 2, 3)]
)
def test_rounded_weights_give_the_same_answer_to_the_mean_input(filters, groups, side):
    rng = np.random.default_rng(filters)
    weights, bias = rng.normal(size=(filters, 6 // groups, side, side)), rng.normal(size=filters)
    weights[0], means = 0, rng.uniform(0, 5, 6)

    def answer(weights, bias):
        plain = torch.tensor(means).view(6, 1, 1).expand(6, side, side)
        return functional.conv2d(plain, torch.tensor(weights), torch.tensor(bias), groups=groups).numpy()

    coarse, corrected = rounded(weights, bias, means)
    assert answer(coarse, corrected) == pytest.approx(answer(weights, bias))
    assert answer(coarse, bias) != pytest.approx(answer(weights, bias))


def test_the_quantiser_does_not_round_the_weights_again(learnt, monkeypatch):
    weights = {}

    def remembering(model, *arguments):
        round_weights(model, *arguments)
        weights.update({each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer})

    monkeypatch.setattr(quantising, "round_weights", remembering)
    crop = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    graph = onnx.load_from_string(quantising.quantise((learnt / GRAPH).read_bytes(), [crop])).graph
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    _, *after_the_stem = (node for node in graph.node if node.op_type == "QLinearConv")
    assert len(after_the_stem) >= 20
    for node in after_the_stem:
        levels, steps = stored[node.input[3]], stored[node.input[4]].reshape(-1, 1, 1, 1)
        assert np.abs(levels - weights[node.input[3].removesuffix("_quantized")] / steps).max() < 0.01


def test_a_rounded_graph_keeps_the_mean_of_each_output():
    rng = np.random.default_rng(0)
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        layer (float[1, 16, 9, 9] maps) => (float[1, 8, 9, 9] out) {
            lit = Relu(maps)
            out = Conv(lit, weights, bias)
        }""")
    for name, shape in ("weights", (8, 16, 1, 1)), ("bias", 8):
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(rng.standard_normal(shape, np.float32), name)
        )
    inputs = list(rng.standard_normal((3, 1, 16, 9, 9), np.float32))

    def outputs():
        return np.concatenate([ReferenceEvaluator(model).run(None, {"maps": each})[0] for each in inputs])

    before = outputs()
    round_weights(model, [node.name for node in model.graph.node], inputs)
    errors = outputs() - before
    assert np.abs(errors).mean() > 1e-3
    assert np.abs(errors.mean(axis=(0, 2, 3))).max() < 1e-5
