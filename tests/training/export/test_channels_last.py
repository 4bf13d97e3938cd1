import numpy as np
import onnx
import pytest

from partsight.runtime.model_folder import GRAPH
from partsight.runtime.session import open_graph
from partsight.training.export.int8 import quantise as quantising


def test_channels_last_gives_the_same_boxes_and_scores_on_any_size(learnt, monkeypatch):
    rng, exported = np.random.default_rng(0), (learnt / GRAPH).read_bytes()
    crops = [rng.integers(0, 256, (64, 64, 3), np.uint8)]
    rewritten = quantising.quantise(exported, crops)
    monkeypatch.setattr(quantising, "keep_channels_last", lambda graph: None)
    quick, plain = open_graph(rewritten), open_graph(quantising.quantise(exported, crops))

    assert not {"Resize", "Conv"} & {node.op_type for node in onnx.load_from_string(rewritten).graph.node}
    for size in (1, 1), (8, 200), (64, 96), (65, 88), (131, 41):
        frame = rng.integers(0, 256, (*size, 3), np.uint8)
        for ours, expected in zip(quick(frame), plain(frame), strict=True):
            assert ours == pytest.approx(expected, rel=1e-4, abs=1e-4)
