"""Teaching a memory its faulty pieces, alike for a new model and a finished one."""

from collections.abc import Callable, Mapping, Sequence
from itertools import starmap
from pathlib import Path

import torch
from torch import Tensor

from partsight._utils.text import counted
from partsight.data.dataset import Sample, varied_order
from partsight.data.side_by_side import side_by_side
from partsight.errors import DatasetError
from partsight.models.anomaly.network import AnomalyNetwork, unlikeness_of
from partsight.runtime.anomaly_memory import Look
from partsight.runtime.card import PieceLimits
from partsight.training.anomaly.examples import Examples, Read
from partsight.training.anomaly.faults import fit_faults
from partsight.training.anomaly.finding import odd_place
from partsight.training.anomaly.graphs import BackboneGraph
from partsight.training.anomaly.pictures import Reader
from partsight.training.listener import Listener

MOST_FAULTY = 120  # at one time


def read_with(network: AnomalyNetwork, backbones: Mapping[str, BackboneGraph]) -> Read:
    return lambda picture: network.read({name: backbone(picture) for name, backbone in backbones.items()})


def looks_of(samples: Sequence[Sample], look: Callable[[Sample], Look | None]) -> dict[Sample, Look]:
    """Without those in which no piece is found, which never pass."""
    return {sample: each for sample, each in zip(samples, side_by_side(look, samples), strict=True) if each}


def in_turn(samples: Sequence[Sample], groups: Mapping[Path, int]) -> list[Sample]:
    """An order of which every beginning has as many different pieces and lots as it can."""
    return [samples[row] for row in varied_order([[groups[sample.path]] for sample in samples])]


def faulty_looks(
    faulty: Sequence[Sample],
    groups: Mapping[Path, int],
    look: Callable[[Sample], Look | None],
    limits: PieceLimits | None,
    listener: Listener,
) -> dict[Sample, Look]:
    """Without those that fail by how they lie, whose flawless surface would be taught as a fault."""
    if len(faulty) > MOST_FAULTY:
        listener.say(f"Learning {MOST_FAULTY} faulty pieces, taken from across all {len(faulty)}.")
    looks = looks_of(in_turn(faulty, groups)[:MOST_FAULTY], look)
    return {sample: each for sample, each in looks.items() if not (limits and odd_place(each.piece, limits))}


def with_faulty(
    examples: Examples, looks: Mapping[Sample, Look], groups: Mapping[Path, int], reader: Reader, read: Read
) -> Examples:
    if not looks:
        return examples
    pictures, marked = [look.picture for look in looks.values()], list(starmap(reader.marked, looks.items()))
    return examples.with_faulty(pictures, [groups[sample.path] for sample in looks], marked, read)


@torch.no_grad()
def learn_faults(network: AnomalyNetwork, examples: Examples, listener: Listener) -> float:
    """Give the network its heads, with which it must still catch the faulty pieces that it did.

    It returns the percentage of good pieces that they would reject, and the memory would not.
    """
    if not len(examples.faulty):
        return 0

    def memory_scores(faulty: Tensor) -> Tensor:
        return unlikeness_of(faulty).amax(dim=(1, 2)) / network.limits.factor

    def caught(faulty: Tensor) -> Tensor:
        by_heads = network.faults(faulty).amax(dim=(1, 2)) >= 1 if network.faults else False
        return (memory_scores(faulty) >= 1) | by_heads

    were_caught, examples = caught(examples.traits("faulty")), examples.read_by(network)
    by_memory = memory_scores(faulty := examples.traits("faulty"))
    lesson = fit_faults(examples, were_caught & (by_memory < 1))
    network.faults, pieces = lesson.faults, counted(len(faulty), "faulty piece")
    if lost := int((were_caught & ~caught(faulty)).sum()):
        raise DatasetError(
            f"After this lesson, the model would pass {counted(lost, 'faulty piece')} that it was taught "
            "before, so none was written. Check that no good piece shows the same fault."
        )
    if lesson.faulty is None:
        listener.say(f"Learnt from {pieces}. That is too few to tell how many like them will pass.")
    else:
        escapes = int((torch.maximum(lesson.faulty, by_memory) < 1).sum())
        listener.say(
            f"Learnt from {pieces}. Each scored as if it had not been shown, {escapes} of them pass. "
            f"From good pieces alone, {int((by_memory < 1).sum())} would."
        )
    return 100 * float(((lesson.good >= 1) & (examples.good_scores < 1)).float().mean())
