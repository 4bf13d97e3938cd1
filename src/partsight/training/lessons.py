"""Teaching a memory its faulty pieces, alike for a new model and a finished one."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from partsight._utils.text import counted
from partsight.data.dataset import Sample
from partsight.data.side_by_side import side_by_side
from partsight.models.anomaly.network import AnomalyNetwork, traits_of, unlikeness_of
from partsight.runtime.anomaly_memory import Look
from partsight.training.anomaly.examples import Examples
from partsight.training.anomaly.faults import fit_faults
from partsight.training.anomaly.graphs import BackboneGraph
from partsight.training.anomaly.pictures import Reader
from partsight.training.listener import Listener

MOST_FAULTY = 120  # at one time


def traits_in(network: AnomalyNetwork, backbones: Mapping[str, BackboneGraph], picture: np.ndarray) -> Tensor:
    return traits_of(*network.read({name: backbone(picture) for name, backbone in backbones.items()}))


def looks_of(samples: Sequence[Sample], look: Callable[[Sample], Look | None]) -> dict[Sample, Look]:
    """Without those in which no piece is found, which never pass."""
    return {sample: each for sample, each in zip(samples, side_by_side(look, samples), strict=True) if each}


def faulty_examples(
    looks: Mapping[Sample, Look], groups: Mapping[Path, int], reader: Reader
) -> tuple[list[np.ndarray], list[int], list[np.ndarray]]:
    """Each piece's picture, its group, and where its fault may be."""
    pictures, marked = (
        [look.picture for look in looks.values()],
        [reader.marked(*each) for each in looks.items()],
    )
    return pictures, [groups[sample.path] for sample in looks], marked


@torch.no_grad()
def learn_faults(network: AnomalyNetwork, examples: Examples, known: int, listener: Listener) -> float:
    """Give the network its head. The first `known` faulty examples are from earlier lessons.

    It returns the percentage of good pieces that the head would reject, and the memory would not.
    """
    if not len(examples.faulty):
        return 0
    faulty = examples.traits("faulty")
    must_catch = torch.zeros(len(faulty), dtype=torch.bool)
    if known and network.faults:
        must_catch[:known] = network.faults(faulty[:known]).amax(dim=(1, 2)) >= 1
    by_memory = unlikeness_of(faulty).amax(dim=(1, 2)) / network.limits.factor
    lesson = fit_faults(examples, must_catch & (by_memory < 1))
    network.faults, pieces = lesson.faults, counted(len(faulty), "faulty piece")
    if lesson.faulty is None:
        listener.say(f"Learnt from {pieces}. That is too few to tell how many like them will pass.")
    else:
        escapes = int((torch.maximum(lesson.faulty, by_memory) < 1).sum())
        listener.say(
            f"Learnt from {pieces}. Each scored as if it had not been shown, {escapes} of them pass. "
            f"From good pieces alone, {int((by_memory < 1).sum())} would."
        )
    return 100 * float(((lesson.good >= 1) & (examples.good_scores < 1)).float().mean())
