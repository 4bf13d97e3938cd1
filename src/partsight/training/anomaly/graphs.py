"""The backbones and the anomaly network as ONNX graphs, each checked against torch."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from partsight.errors import TrainingError
from partsight.models.anomaly.features import CnnFeatures, VitFeatures
from partsight.models.anomaly.network import AnomalyNetwork
from partsight.runtime.model_folder import ANOMALY_GRAPH, ANOMALY_TENSORS
from partsight.runtime.session import open_graph
from partsight.training.engine.checkpoint import to_bytes
from partsight.training.export.int8.quantise import quantise, quantise_products
from partsight.training.export.to_onnx import traced

CALIBRATION_PICTURES = 8
MOST_ERROR = {"float": 1e-3, "int8": 0.25}  # as a share of the features' length


class BackboneGraph:
    """A backbone as it will run on the line, so that the memory holds the very features that it gives."""

    def __init__(self, content: bytes) -> None:
        self.content, self.graph = content, open_graph(content)

    def __call__(self, picture: np.ndarray) -> Tensor:
        return torch.from_numpy(self.graph(picture)[0])


def cnn_graph(backbone: nn.Module, pictures: Sequence[np.ndarray], *, int8: bool = True) -> BackboneGraph:
    module = CnnFeatures(copy.deepcopy(backbone).cpu())
    # For any size, so that a model which starts from this one can take the graph over.
    graph = _traced(
        module, pictures[0], {"image": {1: "height", 2: "width"}, "features": {1: "rows", 2: "columns"}}
    )
    some = pictures[:: 1 + len(pictures) // CALIBRATION_PICTURES]
    return _verified(module, pictures[0], graph, quantise(graph, some) if int8 else None)


def vit_graph(weights: Path, picture: np.ndarray) -> BackboneGraph:
    height, width = picture.shape[:2]
    module = VitFeatures(weights, (width, height))
    graph = _traced(module, picture)
    # A few channels of the first block are far larger than the rest, and would cause most of the error.
    return _verified(module, picture, graph, quantise_products(graph, but="/blocks.0/mlp/"))


@torch.no_grad()
def network_parts(
    network: AnomalyNetwork, backbones: Mapping[str, BackboneGraph], picture: np.ndarray
) -> dict[str, bytes]:
    """The network's files. It is checked on the picture."""
    # Upside down, since the distance of a patch that is in the bank is all rounding.
    features = [backbones[name](np.ascontiguousarray(picture[::-1])) for name in network.memories]
    inputs = {name: each[None] for name, each in zip(network.memories, features, strict=True)}
    graph = traced(network, inputs, ["heat", "strangeness"])
    exported = open_graph(graph)(*(each.numpy() for each in features))
    for ours, theirs in zip(network(*inputs.values()), exported, strict=True):
        if not np.allclose(ours[0], theirs, rtol=0.01, atol=0.02):
            raise _not_the_same("heat map")
    return {ANOMALY_GRAPH: graph, ANOMALY_TENSORS: to_bytes(network.state_dict())}


def _traced(module: nn.Module, picture: np.ndarray, axes: dict[str, dict[int, str]] | None = None) -> bytes:
    return traced(module, {"image": torch.from_numpy(picture)[None]}, ["features"], axes)


@torch.no_grad()
def _verified(module: nn.Module, picture: np.ndarray, exact: bytes, quick: bytes | None) -> BackboneGraph:
    """The INT8 graph if it keeps close to torch, or else the float one."""
    wanted = module(torch.from_numpy(picture)[None])[0]
    for kind, content in ("int8", quick), ("float", exact):
        if content:
            graph = BackboneGraph(content)
            if (graph(picture) - wanted).norm() <= MOST_ERROR[kind] * wanted.norm():
                return graph
    raise _not_the_same("features")


def _not_the_same(what: str) -> TrainingError:
    return TrainingError(
        f"The ONNX export does not give the {what} that torch gives, so no model was written. "
        "Try other versions of torch and onnxruntime."
    )
