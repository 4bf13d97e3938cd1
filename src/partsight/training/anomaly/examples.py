"""What a model keeps of its pieces, so that it can be taught a new fault without their photographs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import cv2
import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor

from partsight.models.anomaly.network import AnomalyNetwork, traits_of, unlikeness_of
from partsight.training.batches.photometric import expose

LEVELS = 16  # of a byte, for a trait of 1
MOST_CELLS = 100_000  # of the good pieces together
SHADES = 12  # along each side of the thumbnail by which a piece's light is told

Read = Callable[
    [np.ndarray], tuple[dict[str, Tensor], Tensor]
]  # a picture's whitened patches, and their heat


@dataclass(frozen=True)
class Examples:
    good: Tensor  # (N, H, W, T) bytes, with the heat that each piece has against the others
    good_groups: Tensor  # (N,) equal for repeats of a piece
    good_scores: Tensor  # (N,) by the memory
    shades: Tensor  # (N, S, S, 3)
    faulty: Tensor  # (F, H, W, T)
    patches: Tensor  # (F, H, W, D) of all memories, by which their heat is found again
    relit: Tensor  # the same, in the light of the most similar good piece
    faulty_groups: Tensor
    marked: Tensor  # (F, H, W) where each one's fault may be

    @classmethod
    def of(cls, traits: Tensor, groups: Tensor, scores: Tensor, pictures: Sequence[np.ndarray]) -> Self:
        """Good pieces alone: the first ones, if there are too many."""
        kept = max(1, MOST_CELLS // traits[0, ..., 0].numel())
        shades = torch.from_numpy(np.stack([_shades(each) for each in pictures[:kept]]))
        good, none = _packed(traits[:kept]), _packed(traits[:0])
        patches, marked = torch.zeros(0).half(), none[..., 0].bool()
        return cls(good, groups[:kept], scores[:kept], shades, none, patches, none, groups[:0], marked)

    def traits(self, kind: Literal["good", "faulty", "relit"]) -> Tensor:
        return getattr(self, kind) / LEVELS

    def with_faulty(
        self,
        pictures: Sequence[np.ndarray],
        groups: Sequence[int],
        marked: Sequence[np.ndarray],
        read: Read,
    ) -> Self:
        readings = [read(each) for each in pictures]
        new = replace(
            self,
            faulty=_packed(torch.stack([traits_of(*each) for each in readings])),
            patches=torch.stack([torch.cat([*own.values()], dim=2).half() for own, _ in readings]),
            relit=_packed(torch.stack([traits_of(*read(self._relit(each))) for each in pictures])),
            faulty_groups=torch.tensor(groups),
            marked=torch.from_numpy(np.stack(marked)),
        )
        names = "faulty", "patches", "relit", "faulty_groups", "marked"
        both = self._joined(new, *names)
        # A piece that is given again must not vouch for itself. One that is unlike good ones all over, as a
        # black frame is, shows no fault.
        latest = {traits[..., :-1].numpy().tobytes(): row for row, traits in enumerate(both.faulty)}
        usual = unlikeness_of(both.traits("relit")).flatten(1).median(dim=1).values
        kept = [row for row in sorted(latest.values()) if usual[row] < 1]
        return replace(both, **{name: getattr(both, name)[kept] for name in names})

    def read_by(self, network: AnomalyNetwork) -> Self:
        """With the heat that the faulty pieces have now, which later good pieces may have lowered."""
        widths = [memory.bank.shape[1] for memory in network.memories.values()]
        patches = [
            dict(zip(network.memories, each.float().split(widths, 2), strict=True)) for each in self.patches
        ]
        faulty = _packed(torch.stack([traits_of(own, network.compare(own)) for own in patches]))
        relit = self.relit.clone()
        relit[..., -1] = (self.relit[..., -1].int() + faulty[..., -1] - self.faulty[..., -1]).clamp(-127, 127)
        return replace(self, faulty=faulty, relit=relit)

    def with_good(self, new: Self) -> Self:
        return self._joined(new, "good", "good_groups", "good_scores", "shades")

    def to_bytes(self) -> bytes:
        return save({each.name: getattr(self, each.name).contiguous().clone() for each in fields(self)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**load(content))

    def _joined(self, new: Self, *names: str) -> Self:
        joined = {}
        for name in names:
            old, more = getattr(self, name), getattr(new, name)
            is_numbered = name.endswith("groups") and len(old)
            joined[name] = torch.cat([old, more + old.max() + 1 if is_numbered else more])
        return replace(self, **joined)

    def _relit(self, picture: np.ndarray) -> np.ndarray:
        ratios = np.log((self.shades.numpy() + 4.0) / (_shades(picture) + 4.0)).reshape(
            len(self.shades), -1, 3
        )
        gains = np.median(ratios, axis=1, keepdims=True)
        apart = np.abs(ratios - gains).mean(axis=(1, 2)) + 0.2 * np.abs(gains).mean(axis=(1, 2))
        return expose(picture, np.exp(gains[apart.argmin(), 0]))


def _packed(traits: Tensor) -> Tensor:
    return (LEVELS * traits).round().to(torch.int8)


def _shades(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, (SHADES, SHADES), interpolation=cv2.INTER_AREA)
