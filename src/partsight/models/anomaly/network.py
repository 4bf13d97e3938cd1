"""From the backbones' features to a heat map on which 1 is the limit. It has tensors but no gradients.

H, W: rows and columns of cells. C: a backbone's channels. D: dimensions after whitening.
M: patches in a memory bank. N: remembered pieces.
"""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

FAR = 1e9  # squared distance of what may not be matched
NEAREST_PIECES = 3
MAIN_DIMENSIONS = {"cnn": 64, "vit": 96}  # that the head for faults reads; with more it learns by rote
MOST_TRAIT = 7.9


class Tensors(nn.Module):
    """A module that is no more than its named tensors, and so is rebuilt from a file of them."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)


class Memory(Tensors):
    """The good patches that one backbone saw."""

    mean: Tensor  # (C,)
    axes: Tensor  # (C, D - 1), the main ones last
    deviations: Tensor  # (D,) first of what the axes leave over, then along each
    bank: Tensor  # (M, D)

    def whiten(self, features: Tensor) -> Tensor:
        """The first dimension is the length of the rest, which is large for what good pieces never show."""
        centred = features - self.mean
        along = centred @ self.axes
        rest = centred.square().sum(dim=-1, keepdim=True) - along.square().sum(dim=-1, keepdim=True)
        return torch.cat([rest.clamp(min=0).sqrt(), along], dim=-1) / self.deviations

    def distances(self, patches: Tensor, barred: Tensor | None = None) -> Tensor:
        """From each of (H, W, D) patches to the nearest in the bank that is not `barred`."""
        return nearest(patches, self.bank, barred)


class Layout(Tensors):
    """Whole good pieces. A patch that is right, but in the wrong place or company, is far from these."""

    pieces: Tensor  # (N, H, W, D), the main dimensions of the CNN's whitened patches

    def distances(self, patches: Tensor, barred: Tensor | None = None) -> Tensor:
        apart = (self.pieces - patches[..., -self.pieces.shape[-1] :]).square().sum(dim=3)
        overall = apart.sum(dim=(1, 2)) + (0 if barred is None else FAR * barred)
        alike = overall.topk(NEAREST_PIECES, largest=False).indices
        return apart[alike].amin(dim=0).sqrt()


class Scale(Tensors):
    """Turns one comparison's distances into heat, on which the typical good piece peaks at 1."""

    usual: Tensor  # (H, W) distance of good pieces, since some places vary more than others
    spread: Tensor  # (H, W)
    kernel: Tensor  # (1, 1, K, K)
    peak: Tensor
    power: Tensor  # which gives the good pieces' peaks the same spread in every comparison

    def excess(self, distances: Tensor) -> Tensor:
        return smooth((distances - self.usual) / self.spread, self.kernel).clamp(min=1e-3)

    def forward(self, distances: Tensor) -> Tensor:
        return (self.excess(distances) / self.peak) ** self.power


class Occlusion(Tensors):
    """A taught head for what hides the piece. In varied scenes a plain card is as near as a new design."""

    hidden: Tensor  # (C, 64)
    hidden_bias: Tensor
    out: Tensor  # (64,)
    out_bias: Tensor
    limit: Tensor
    exempt: Tensor  # (E, D) patches of good pieces that it was wrong about
    reach: Tensor  # within which a patch is like one of those

    def evidence(self, features: Tensor) -> Tensor:
        logits = (features @ self.hidden + self.hidden_bias).relu() @ self.out + self.out_bias
        return smooth(logits, torch.full((1, 1, 3, 3), 1 / 9)).relu()

    def forward(self, features: Tensor, patches: Tensor) -> Tensor:
        heat = self.evidence(features) / self.limit
        return heat * (nearest(patches, self.exempt) > self.reach) if len(self.exempt) else heat


class Faults(Tensors):
    """K heads that were taught with faulty pieces, each without some of the pieces. They vote."""

    hidden: Tensor  # (2T, K * U) for T traits and U units
    hidden_bias: Tensor
    out: Tensor  # (K, U)
    out_bias: Tensor
    floor: Tensor  # the log-odds at which the heat is 0
    limit: Tensor

    @staticmethod
    def with_context(traits: Tensor) -> Tensor:
        """From (N, H, W, T) to those and their means over the cells around."""
        around = functional.avg_pool2d(traits.permute(0, 3, 1, 2), 3, 1, 1, count_include_pad=False)
        return torch.cat([traits, around.permute(0, 2, 3, 1)], dim=3)

    def logits(self, cells: Tensor) -> Tensor:
        """Each head's, from (..., 2T) to (..., K)."""
        units = (cells @ self.hidden + self.hidden_bias).relu().reshape(*cells.shape[:-1], *self.out.shape)
        return (units * self.out).sum(dim=-1) + self.out_bias

    @staticmethod
    def evidence(logits: Tensor) -> Tensor:
        return smooth(logits, gaussian(0.5))

    def heat(self, evidence: Tensor) -> Tensor:
        return ((evidence - self.floor) / (self.limit - self.floor)).relu()

    def forward(self, traits: Tensor) -> Tensor:
        return self.heat(self.evidence(self.logits(self.with_context(traits)).mean(dim=3)))


def traits_of(patches: Mapping[str, Tensor], unlikeness: Tensor) -> Tensor:
    """What the head for faults reads of a cell: each memory's main dimensions, and last their heat."""
    kept = [
        part
        for name, own in patches.items()
        for part in (own[..., :1], own[..., 1 - MAIN_DIMENSIONS[name] :])
    ]
    heat = 4 * unlikeness.clamp(min=0.1).log() + 3
    return torch.cat([*kept, heat[..., None]], dim=-1).clamp(-MOST_TRAIT, MOST_TRAIT)


def unlikeness_of(traits: Tensor) -> Tensor:
    return ((traits[..., -1] - 3) / 4).exp()


class Scene(Tensors):
    """Whole frames, by the mean and deviation of the CNN's features, wherever things lie in them."""

    spread: Tensor  # (2C,)
    frames: Tensor  # (N, 2C), divided by that
    limit: Tensor

    @staticmethod
    def describe(features: Tensor) -> Tensor:
        cells = features.flatten(-3, -2).float()
        return torch.cat([cells.mean(dim=-2), cells.std(dim=-2, correction=0)], dim=-1)

    def forward(self, features: Tensor) -> Tensor:
        return nearest((self.describe(features) / self.spread)[None], self.frames)[0] / self.limit


class Limits(Tensors):
    local: Tensor  # of the scaled heat, by the good pieces alone
    factor: Tensor  # on every limit of the memory. It is 1, unless release 0.5.0 moved it.


class AnomalyNetwork(nn.Module):
    """A memory for each backbone, and a scale for each comparison that takes part: a memory, or `layout`."""

    def __init__(
        self,
        memories: Mapping[str, Memory],
        scales: Mapping[str, Scale],
        limits: Limits,
        scene: Scene,
        occlusion: Occlusion,
        layout: Layout | None = None,
        faults: Faults | None = None,
    ) -> None:
        super().__init__()
        self.memories, self.scales = dict(sorted(memories.items())), dict(scales)
        self.limits, self.scene, self.occlusion, self.layout = limits, scene, occlusion, layout
        self.faults = faults
        for kind, modules in ("memory", memories), ("scale", scales):
            for name, module in modules.items():
                self.add_module(f"{name}_{kind}", module)

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self:
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in state.items():
            part, _, name = key.partition(".")
            parts.setdefault(part, {})[name] = tensor

        def all_of(kind: str) -> dict[str, dict[str, Tensor]]:
            return {part.removesuffix(kind): own for part, own in parts.items() if part.endswith(kind)}

        return cls(
            {name: Memory(**own) for name, own in all_of("_memory").items()},
            {name: Scale(**own) for name, own in all_of("_scale").items()},
            Limits(**parts["limits"]),
            Scene(**parts["scene"]),
            Occlusion(**parts["occlusion"]),
            Layout(**parts["layout"]) if "layout" in parts else None,
            Faults(**parts["faults"]) if "faults" in parts else None,
        )

    def forward(self, *features: Tensor) -> tuple[Tensor, Tensor]:
        """From (1, H, W, C) of each backbone to the (1, H, W) heat and the frame's (1,) strangeness."""
        raw = {name: each[0] for name, each in zip(self.memories, features, strict=True)}
        patches, unlikeness = self.read(raw)
        heat = (
            torch.maximum(unlikeness, self.occlusion(raw["cnn"], patches["cnn"]))[None] / self.limits.factor
        )
        if self.faults:  # beside the memory, which so catches all that it did without it
            heat = torch.maximum(heat, self.faults(traits_of(patches, unlikeness)[None]))
        return heat, self.scene(raw["cnn"])[None]

    def read(self, features: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], Tensor]:
        """One picture's whitened patches, and the heat of its comparisons."""
        patches = {name: memory.whiten(features[name]) for name, memory in self.memories.items()}
        return patches, self.compare(patches)

    def compare(self, patches: Mapping[str, Tensor]) -> Tensor:
        distances = {
            name: self.memories[name].distances(patches[name]) for name in self.scales if name in patches
        }
        if self.layout:
            distances["layout"] = self.layout.distances(patches["cnn"])
        return self.unlikeness(distances)

    def unlikeness(self, distances: Mapping[str, Tensor]) -> Tensor:
        heats = [scale(distances[name]) for name, scale in self.scales.items()]
        return torch.stack(heats).amax(dim=0) / self.limits.local


def nearest(patches: Tensor, bank: Tensor, barred: Tensor | None = None) -> Tensor:
    offsets = bank.square().sum(dim=1) + (0 if barred is None else FAR * barred)
    least = torch.addmm(offsets, patches.flatten(0, -2), -2 * bank.T).amin(dim=1).view(patches.shape[:-1])
    return (least + patches.square().sum(dim=-1)).clamp(min=0).sqrt()


def smooth(maps: Tensor, kernel: Tensor) -> Tensor:
    """Convolve (..., H, W) maps, whose edges repeat."""
    padded = functional.pad(maps.reshape(-1, 1, *maps.shape[-2:]), 4 * [kernel.shape[-1] // 2], "replicate")
    return functional.conv2d(padded, kernel).view(maps.shape)


def gaussian(sigma: float) -> Tensor:
    weights = torch.exp(-0.5 * (torch.arange(-3, 4) / sigma).square())
    return (weights[:, None] * weights / weights.sum() ** 2)[None, None]
