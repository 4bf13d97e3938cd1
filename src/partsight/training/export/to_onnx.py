"""Write a network as an ONNX graph, and prove that nothing was lost."""

import copy
import io
import warnings
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from partsight.errors import TrainingError
from partsight.models.network import Network
from partsight.runtime.session import Graph

OPSET = 17
SCORE_TOLERANCE = 1e-3
BOX_TOLERANCE = 0.1  # px
CANDIDATES_CHECKED = 100
LEAST_AGREEMENT = 0.95  # rounding can tip the choice between two of Faster R-CNN's proposals


class Exported(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.candidates(image)


def export(network: Network, square: int | None) -> bytes:
    """The graph for frames of any size, or for a fixed-size model's `square`."""
    any_size = {"image": {1: "height", 2: "width"}, "boxes": {1: "boxes"}, "scores": {1: "boxes"}}
    size = square or 96, square or 128
    blank = {"image": torch.zeros(1, *size, network.input_channels, dtype=torch.uint8)}
    return traced(Exported(_on_cpu(network)), blank, ["boxes", "scores"], None if square else any_size)


def traced(
    module: nn.Module,
    inputs: dict[str, Tensor],
    outputs: list[str],
    axes: dict[str, dict[int, str]] | None = None,
) -> bytes:
    """The graph of a module for inputs like these."""
    file = io.BytesIO()
    # The tracing exporter takes a fraction of a second of the budget, where torch.export takes ten.
    # What it warns of is checked by `verify`.
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module.eval(),
                tuple(inputs.values()),
                file,  # type: ignore[arg-type]
                input_names=list(inputs),
                output_names=outputs,
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
    except (AssertionError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise TrainingError(
            f"This backbone cannot be exported ({reason}). Choose a convolutional one."
        ) from error
    return file.getvalue()


def torch_graph(network: Network) -> Graph:
    """The network behind the same interface as its export."""
    device = next(network.parameters()).device

    @torch.inference_mode()
    def run(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes, scores = network.candidates(torch.tensor(frame, device=device)[None])
        return boxes[0].cpu().numpy(), scores[0].cpu().numpy()

    return run


def verify(network: Network, exported: Graph, frames: Iterable[np.ndarray]) -> None:
    """Refuse an export that does not find the same objects as torch."""
    original = torch_graph(_on_cpu(network))  # a GPU rounds more coarsely
    for frame in frames:
        ours, theirs = original(frame), exported(frame)
        if min(_share_found(ours, theirs), _share_found(theirs, ours)) < LEAST_AGREEMENT:
            height, width = frame.shape[:2]
            raise TrainingError(
                f"The ONNX export does not find what the network finds on a {width}x{height} frame, so no "
                "model was written. Try the default backbone, or other versions of torch and onnxruntime."
            )


def _share_found(these: tuple[np.ndarray, ...], among: tuple[np.ndarray, ...]) -> float:
    """The share of the best candidates that the other side has too, wherever it lists them."""
    (boxes, scores), (other_boxes, other_scores) = these, among
    found = []
    for index in np.argsort(-scores.max(axis=1))[:CANDIDATES_CHECKED]:
        same_box = np.isclose(other_boxes, boxes[index], rtol=1e-4, atol=BOX_TOLERANCE).all(axis=1)
        found.append((np.abs(other_scores[same_box] - scores[index]) <= SCORE_TOLERANCE).all(axis=1).any())
    return float(np.mean(found or [True]))


def _on_cpu(network: Network) -> Network:
    return network if next(network.parameters()).is_cpu else copy.deepcopy(network).cpu()
