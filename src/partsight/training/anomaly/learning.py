"""Learning what good pieces look like, with each one scored as if it and its repeats were not there."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn import functional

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
from partsight.training.anomaly.limits import fit_scale, upper_limit
from partsight.training.anomaly.occlusion import fit_occlusion
from partsight.training.anomaly.pictures import Picture
from partsight.training.anomaly.strays import find_strays

DIMENSIONS = {"cnn": 160, "vit": 256}
LAYOUT_DIMENSIONS, LAYOUT_PIECES = 24, 128
LAYOUT_SMOOTHING = 1.0  # cells
# A comparison takes part only if good pieces repeat in it: its mean distance, as a share of the features'
# own spread, is under this. A rough texture fails that for the CNN, a moving piece for the layout.
REPEATING_PATCHES, REPEATING_LAYOUT = 1.03, 0.35
# A picture's repeats are among so many nearest, and so much nearer than the nearest of the others.
REPEATS, OTHERS = (2, 0.08), (3, 0.2)  # at least this many, or this share
REPEATS_NEARNESS = 0.8
STRANGE_SHARE = 0.002
# Correlations of how two pictures depart from the average one: that most have with some other, where a few
# pieces were photographed again and again, and that links two pictures of one of them.
TWINS, LINKED = 0.5, 0.4
MOST_RESHOT_REJECTS = 0.3  # with more, the sets of pictures are variants of a product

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
    strays: np.ndarray  # (N,) a mask of those that were not learnt
    pieces: int  # that they show, with repeats counted once
    examples: Examples
    reshot: tuple[int, float] | None = None  # if they seem to show only so many, the rejects among those

    @property
    def scores(self) -> np.ndarray:
        return self.heat.max(axis=(1, 2))

    @property
    def expected_rejects(self) -> float:
        """The share of new good pieces over the limit. From few pieces it is never taken to be none."""
        counted = (np.count_nonzero(self.scores >= 1) + 0.5) / (len(self.scores) + 1)
        return max(counted, self.reshot[1] if self.reshot else 0)


@torch.no_grad()
def learn(
    pictures: Sequence[Picture], backbones: Mapping[str, Describe], settings: MemoryRecipe, *, aligned: bool
) -> Learnt:
    """The variants come last among the `pictures`, in their originals' order. One backbone is "cnn"."""
    count, last = sum(not picture.is_variant for picture in pictures), max(backbones)
    every = {name: torch.stack([each(p.pixels).half() for p in pictures]) for name, each in backbones.items()}
    groups = torch.tensor([picture.group for picture in pictures])
    strays = np.zeros(count, bool)
    if settings.close:
        strays = find_strays(every["cnn"][:count], groups[:count], settings.smoothing)
    kept = np.flatnonzero(~np.resize(strays, len(pictures))).tolist()
    pictures, groups, originals = [pictures[row] for row in kept], groups[kept], range(count - strays.sum())
    pieces, cnn = len(groups.unique()), every["cnn"][kept]
    memories, patches, owners = {}, {}, {}
    for name, features in sorted(every.items()):
        memories[name], patches[name], owners[name] = fit_memory(
            features[kept], DIMENSIONS[name], settings.bank
        )
    repeats = find_repeats(patches[last], groups, len(originals))

    def held_out(name: str, barred: Tensor) -> Tensor:
        return torch.stack(
            [memories[name].distances(patches[name][i], barred[i, owners[name]]) for i in originals]
        )

    distances, scales = {}, {}
    for name, memory in memories.items():
        own = held_out(name, repeats)
        if name == last or own.mean() < REPEATING_PATCHES * math.sqrt(memory.bank.shape[1]):
            distances[name], scales[name] = own, fit_scale(own, settings.smoothing, aligned=aligned)
    layout, own = _fit_layout(patches["cnn"], repeats)
    if layout:
        distances["layout"], scales["layout"] = own, fit_scale(own, LAYOUT_SMOOTHING, by_place=0)

    taught = [row for row, picture in enumerate(pictures) if not picture.held_out]
    held = [row for row, picture in enumerate(pictures) if picture.held_out] or taught
    occlusion = fit_occlusion(
        backbones["cnn"], [pictures[row].pixels for row in taught], cnn[taught], cnn[held]
    )
    scene = _fit_scene(cnn, repeats, groups, settings.strange_room)
    limits = Limits(local=torch.tensor(1.0), factor=torch.tensor(1.0))
    network = AnomalyNetwork(memories, scales, limits, scene, occlusion, layout)
    unlike = torch.empty(count, *cnn.shape[1:3])
    unlike[~strays] = network.unlikeness(distances)
    for row in np.flatnonzero(strays):
        unlike[row] = network.read({name: each[row].float() for name, each in every.items()})[1]
    limits.local = torch.tensor(upper_limit(unlike.amax(dim=(1, 2)).numpy(), pieces, settings.rejects))
    unlike /= limits.local

    covered = torch.cat([occlusion.evidence(some.float()) for some in every["cnn"][:count].split(32)])
    heat = torch.maximum(unlike, covered / occlusion.limit)
    examples = Examples.of(
        traits_of({name: own[: len(originals)] for name, own in patches.items()}, unlike[~strays]),
        groups[: len(originals)],
        heat[~strays].amax(dim=(1, 2)),
        [pictures[row].pixels for row in originals],
    )
    reshot = None
    if settings.close and (sets := _reshot(patches["cnn"][: len(originals)])) is not None:
        barred = repeats | (sets[:, None] == sets[torch.arange(len(pictures)) % len(originals)])
        apart = distances | {name: held_out(name, barred) for name in distances if name in memories}
        rejects = float((network.unlikeness(apart).amax(dim=(1, 2)) >= 1).float().mean())
        reshot = (len(sets.unique()), rejects) if rejects <= MOST_RESHOT_REJECTS else None
    return Learnt(network, heat.numpy(), strays, pieces, examples, reshot)


def _reshot(patches: Tensor) -> Tensor | None:
    """The piece that each picture seems to show, if a few were photographed many times over."""
    own = patches[..., : patches.shape[-1] // 2]  # the lesser dimensions, which light and pose move least
    own = functional.normalize((own - own.mean(dim=0)).flatten(1), dim=1)
    alike = (own @ own.T).fill_diagonal_(0)
    count, sets = connected_components((alike > LINKED).numpy())
    print('RESHOT', alike.amax(dim=1).median(), np.sort(np.bincount(sets))[::-1][:12])
    return torch.from_numpy(sets) if count > 1 and alike.amax(dim=1).median() > TWINS else None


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


def find_repeats(patches: Tensor, groups: Tensor, count: int) -> Tensor:
    """For each of the first `count` pictures, which of all may show the same piece.

    Those are its group, and the few pictures that are markedly nearer to it than the rest. Only few, or one
    variant of a product would be scored against the other variants alone.
    """
    overall = functional.adaptive_avg_pool2d(patches.permute(0, 3, 1, 2), 8).flatten(1)
    apart = torch.cdist(overall[:count], overall[:count])
    ranked = apart.sort(dim=1).values
    few, rest = (min(max(least, int(share * count)), count - 1) for least, share in (REPEATS, OTHERS))
    reach = torch.minimum(ranked[:, few], REPEATS_NEARNESS * ranked[:, rest])
    same_group = (groups[:count, None] == groups).float()
    repeats = (apart <= reach[:, None]).fill_diagonal_(True).float() @ same_group > 0
    # Where all are of one piece, there is nothing else to hold it against.
    alone = repeats.all(dim=1)
    repeats[alone] = torch.eye(count, len(groups), dtype=torch.bool)[alone]
    return repeats
