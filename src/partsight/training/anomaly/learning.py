"""Learning what good pieces look like, with each one scored as if it and its repeats were not there."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from partsight.models.anomaly.network import (
    NEAREST_PIECES,
    AnomalyNetwork,
    Layout,
    Limits,
    Scene,
    nearest,
    traits_of,
)
from partsight.training.anomaly.bank import fit_memory
from partsight.training.anomaly.examples import Examples
from partsight.training.anomaly.limits import BY_PLACE, fit_scale, upper_limit
from partsight.training.anomaly.occlusion import fit_occlusion
from partsight.training.anomaly.pictures import Picture
from partsight.training.anomaly.repeats import find_repeats, reshot_sets
from partsight.training.anomaly.strays import Strays, find_strays
from partsight.training.batches.photometric import expose

DIMENSIONS = {"cnn": 160, "vit": 256}
LAYOUT_DIMENSIONS, LAYOUT_PIECES = 48, 128  # in fewer, a slight shift outweighs a missing part
LAYOUT_SMOOTHING = 1.0  # cells
# A comparison takes part only if good pieces repeat in it: its mean distance, as a share of the features'
# own spread, is under this. A rough texture fails that for the CNN, a moving piece for the layout.
REPEATING_PATCHES, REPEATING_LAYOUT = 1.03, 0.48
FEW_PIECES = 25  # under which each one sways the whitening so much that new pieces would score higher
ODD = 1.15  # the score from which a training image is named
STRANGE_SHARE = 0.002
DRIFT = 0.92, 1.08  # of the light, which is no other scene, however alike the good pieces were
COVERS = {False: 200, True: 64}  # that are drawn; a close memory knows most covers without the head
MOST_RESHOT_REJECTS = 0.3  # among pieces that are told apart by their looks; with more, they are variants

Describe = Callable[[np.ndarray], Tensor]  # from a picture to its (H, W, C) features


@dataclass(frozen=True)
class MemoryRecipe:
    bank: int  # patches that each memory keeps
    smoothing: float  # cells
    rejects: float  # the share of good pieces that the limit should hold back
    strange_room: float  # a factor on the limit for the frame as a whole
    levelled: bool = False  # whether the pictures' exposure is levelled
    close: bool = False  # whether they are all good pieces, of which the view and the backbones are chosen


@dataclass(frozen=True)
class Learnt:
    network: AnomalyNetwork
    heat: np.ndarray  # (N, H, W) of each picture that is no variant, against the others
    strays: Strays
    pieces: int  # that they show, with repeats counted once
    examples: Examples
    reshot: int | None  # how many they seem to be, if a few were photographed again and again

    @property
    def scores(self) -> np.ndarray:
        return self.heat.max(axis=(1, 2))

    @property
    def odd(self) -> np.ndarray:
        return (self.scores >= ODD) | self.strays.found

    @property
    def expected_rejects(self) -> float:
        """The share of new good pieces over the limit. From few pieces it is never taken to be none."""
        pieces = self.reshot or len(self.scores)
        return (pieces * float(np.mean(self.scores >= 1)) + 0.5) / (pieces + 1)


@torch.no_grad()
def learn(
    pictures: Sequence[Picture],
    backbones: Mapping[str, Describe],
    settings: MemoryRecipe,
    *,
    moving: bool = False,
) -> Learnt:
    """The variants come last among the `pictures`, in their originals' order. One backbone is "cnn".

    A `moving` piece may come to lie where these show only belt, so all places get one scale.
    """
    count, last = sum(not picture.is_variant for picture in pictures), max(backbones)
    every = {name: torch.stack([each(p.pixels).half() for p in pictures]) for name, each in backbones.items()}
    groups = torch.tensor([picture.group for picture in pictures])
    found = (
        find_strays(every["cnn"][:count], groups[:count], settings.smoothing)
        if settings.close
        else Strays.none(count)
    )
    strays = found.left_out
    kept = np.flatnonzero(~np.resize(strays, len(pictures))).tolist()
    pictures, groups, originals = [pictures[row] for row in kept], groups[kept], range(count - strays.sum())
    pieces, cnn = len(groups.unique()), every["cnn"][kept]
    banks = {name: fit_memory(every[name][kept], DIMENSIONS[name], settings.bank) for name in sorted(every)}
    memories = {name: bank.memory for name, bank in banks.items()}
    patches = {name: bank.patches for name, bank in banks.items()}
    repeats = find_repeats(patches[last], groups, len(originals))

    def held_out(name: str, barred: Tensor) -> Tensor:
        if settings.close and 1 < pieces < FEW_PIECES:
            return banks[name].unseen(barred, every[name][kept], groups)
        return banks[name].held_out(barred)

    distances, scales, by_place = {}, {}, 0 if moving else BY_PLACE
    for name, memory in memories.items():
        own = held_out(name, repeats)
        if name == last or own.mean() < REPEATING_PATCHES * math.sqrt(memory.bank.shape[1]):
            distances[name], scales[name] = own, fit_scale(own, settings.smoothing, by_place)
    layout, own = _fit_layout(patches["cnn"], repeats)
    if layout:
        distances["layout"], scales["layout"] = own, fit_scale(own, LAYOUT_SMOOTHING, by_place=0)

    taught = [row for row, picture in enumerate(pictures) if not picture.held_out]
    held = [row for row, picture in enumerate(pictures) if picture.held_out] or taught
    occlusion = fit_occlusion(
        backbones["cnn"],
        [pictures[row].pixels for row in taught],
        cnn[taught],
        cnn[held],
        COVERS[settings.close],
    )
    scene = _fit_scene(cnn, repeats, groups, settings.strange_room)
    for gain in DRIFT if settings.close else ():
        drifted = (expose(picture.pixels, np.full(3, gain)) for picture in pictures[:2])
        scene.limit *= max(1, *(float(scene(backbones["cnn"](each))) for each in drifted))
    limits = Limits(local=torch.tensor(1.0), factor=torch.tensor(1.0))
    network = AnomalyNetwork(memories, scales, limits, scene, occlusion, layout)
    unlike = torch.empty(count, *cnn.shape[1:3])
    unlike[~strays] = network.unlikeness(distances)
    for row in np.flatnonzero(strays):
        unlike[row] = network.read({name: each[row].float() for name, each in every.items()})[1]
    limits.local = torch.tensor(upper_limit(unlike.amax(dim=(1, 2)).numpy(), pieces, settings.rejects))
    unlike /= limits.local
    reshot = None
    if settings.close and (sets := reshot_sets(patches["cnn"][: len(originals)])) is not None:
        barred = repeats | (sets[:, None] == sets[torch.arange(len(pictures)) % len(originals)])
        apart = network.unlikeness(
            distances | {name: held_out(name, barred) for name in distances if name in memories}
        )
        # For the forecast alone. Were they variants after all, a limit that spanned them would pass faults.
        if (apart.amax(dim=(1, 2)) >= 1).float().mean() <= MOST_RESHOT_REJECTS:
            unlike[~strays], groups, reshot = apart, sets, len(sets.unique())

    covered = torch.cat([occlusion.evidence(some.float()) for some in every["cnn"][:count].split(32)])
    heat = torch.maximum(unlike, covered / occlusion.limit)
    examples = Examples.of(
        traits_of({name: own[: len(originals)] for name, own in patches.items()}, unlike[~strays]),
        groups[: len(originals)],
        heat[~strays].amax(dim=(1, 2)),
        [pictures[row].pixels for row in originals],
    )
    return Learnt(network, heat.numpy(), found, pieces, examples, reshot)


def _fit_layout(patches: Tensor, repeats: Tensor) -> tuple[Layout | None, Tensor]:
    """With each piece's distances. There is none for pieces that move."""
    kept = np.unique(np.linspace(0, len(patches) - 1, LAYOUT_PIECES).round().astype(int)).tolist()
    if (~repeats[:, kept]).sum(dim=1).min() < NEAREST_PIECES:
        return None, torch.zeros(0)
    layout = Layout(pieces=patches[kept, ..., -LAYOUT_DIMENSIONS:].contiguous())
    distances = torch.stack(
        [layout.distances(own, row[kept]) for own, row in zip(patches, repeats, strict=False)]
    )
    return layout if distances.mean() < REPEATING_LAYOUT * math.sqrt(LAYOUT_DIMENSIONS) else None, distances


def _fit_scene(features: Tensor, repeats: Tensor, groups: Tensor, room: float) -> Scene:
    frames = torch.cat([Scene.describe(some) for some in features.split(32)])
    deviations = frames.std(dim=0)
    spread = deviations + 0.3 * deviations.mean() + 1e-6  # what hardly varies must not count without bound
    scene = Scene(spread=spread, frames=frames / spread, limit=torch.tensor(1.0))
    # Variants count too, since other light changes every cell at once.
    barred = [*repeats, *(repeats[groups.tolist().index(group)] for group in groups[len(repeats) :].tolist())]
    distances = nearest(scene.frames, scene.frames, torch.stack(barred)).numpy()
    usual = upper_limit(distances[: len(repeats)], len(groups.unique()), STRANGE_SHARE)
    scene.limit = torch.tensor(max(room * usual, 1.1 * float(np.quantile(distances, 0.98)), 1.0))
    return scene
