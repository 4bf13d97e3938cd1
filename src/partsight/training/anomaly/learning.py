"""Learning what good pieces look like, with each one scored as if it and its repeats were not there."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from partsight.geometry.homography import size_of
from partsight.models.anomaly.network import NEAREST_PIECES, AnomalyNetwork, Layout, Limits, Scene, nearest
from partsight.runtime.card import MemorySettings
from partsight.training.anomaly.bank import fit_memory
from partsight.training.anomaly.limits import fit_scale, upper_limit
from partsight.training.anomaly.occlusion import fit_occlusion
from partsight.training.anomaly.pictures import Picture

DIMENSIONS = {"cnn": 96, "vit": 256}
LAYOUT_DIMENSIONS, LAYOUT_PIECES = 24, 128
LAYOUT_SMOOTHING = 1.0  # cells
# A comparison takes part only if good pieces repeat in it: its mean distance, as a share of the features'
# own spread, is under this. A rough texture fails that for the CNN, a moving piece for the layout.
REPEATING_PATCHES, REPEATING_LAYOUT = 1.0, 0.35
# A picture's repeats are among so many nearest, and so much nearer than the nearest of the others.
REPEATS, OTHERS = (2, 0.08), (3, 0.2)  # at least this many, or this share
REPEATS_NEARNESS = 0.8
STRANGE_SHARE = 0.002

Describe = Callable[[np.ndarray], Tensor]  # from a picture to its (H, W, C) features


@dataclass(frozen=True)
class MemoryRecipe:
    bank: int  # patches that each memory keeps
    smoothing: float  # cells
    rejects: float  # the share of good pieces that the limit should hold back
    strange_room: float  # a factor on the limit for the frame as a whole
    levelled: bool = False  # whether the pictures' exposure is levelled


@dataclass(frozen=True)
class Learnt:
    network: AnomalyNetwork
    heat: np.ndarray  # (N, H, W) of each picture that is no variant, against the others
    pieces: int  # that those show, with repeats counted once
    example: np.ndarray  # one of the pictures
    levelled: bool

    @property
    def scores(self) -> np.ndarray:
        return self.heat.max(axis=(1, 2))

    @property
    def expected_rejects(self) -> float:
        """The share of new good pieces over the limit. From few pieces it is never taken to be none."""
        return (np.count_nonzero(self.scores >= 1) + 0.5) / (len(self.scores) + 1)

    @property
    def settings(self) -> MemorySettings:
        return MemorySettings(
            size=size_of(self.example),
            levelled=self.levelled,
            backbones=tuple(self.network.memories),  # type: ignore[arg-type]
            comparisons=(*self.network.scales, "occlusion"),
            pieces=self.pieces,
            expected_rejects=round(100 * self.expected_rejects, 1),
        )


@torch.no_grad()
def learn(pictures: Sequence[Picture], backbones: Mapping[str, Describe], settings: MemoryRecipe) -> Learnt:
    """The variants come last among the `pictures`. One of the backbones is "cnn"."""
    originals = range(sum(not picture.is_variant for picture in pictures))
    pieces, last = len({picture.group for picture in pictures}), max(backbones)
    memories, features, patches, owners = {}, {}, {}, {}
    for name, describe in backbones.items():
        features[name] = torch.stack([describe(picture.pixels).half() for picture in pictures])
        memories[name], patches[name], owners[name] = fit_memory(
            features[name], DIMENSIONS[name], settings.bank
        )
    cnn, groups = features["cnn"], torch.tensor([picture.group for picture in pictures])
    repeats = find_repeats(patches[last], groups, len(originals))

    distances, scales = {}, {}
    for name, memory in memories.items():
        own = torch.stack([memory.distances(patches[name][i], repeats[i, owners[name]]) for i in originals])
        if name == last or own.mean() < REPEATING_PATCHES * math.sqrt(memory.bank.shape[1]):
            distances[name], scales[name] = own, fit_scale(own, settings.smoothing)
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
    peaks = network.unlikeness(distances).amax(dim=(1, 2)).numpy()
    limits.local = torch.tensor(upper_limit(peaks, pieces, settings.rejects))

    covered = (
        torch.cat([occlusion.evidence(some.float()) for some in cnn[: len(originals)].split(32)])
        / occlusion.limit
    )
    heat = torch.maximum(network.unlikeness(distances), covered).numpy()
    return Learnt(network, heat, pieces, pictures[0].pixels, settings.levelled)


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
