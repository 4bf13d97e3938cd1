"""The fusion neck of FPEF-SSD (Li et al. 2019), which gives shallow maps the context of deep ones.

For source maps S1 (finest) to Sn:

    Li = conv1x1(Si)
    Pn = Ln,  Pi = Li + upsample(P(i+1))
    Fi = ReLU(conv3x3(concat(Pi, Li)))

Without `concatenate`, the last convolution reads Pi alone, at half the cost.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from partsight.errors import ModelError

UPSAMPLERS = ("nearest", "bilinear", "learned")


def convolution(inputs: int, outputs: int, kernel: int, *, batch_norm: bool, relu: bool) -> nn.Sequential:
    layers = nn.Sequential(nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=not batch_norm))
    if batch_norm:
        layers.append(nn.BatchNorm2d(outputs))
    if relu:
        layers.append(nn.ReLU(inplace=True))
    return layers


class Interpolation(nn.Module):
    def __init__(self, mode: str) -> None:
        super().__init__()
        self.mode = mode

    def forward(self, deep: Tensor, like: Tensor) -> Tensor:
        # To the other map's size, since an odd side is not twice the side above it.
        return functional.interpolate(deep, size=like.shape[-2:], mode=self.mode)


class SubPixelUpsampling(nn.Module):
    """A learned doubling (Shi et al. 2016), for the paper's future work. It starts out as `nearest`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(
            nn.init.dirac_(torch.empty(width, width, 3, 3)).repeat_interleave(4, dim=0)
        )

    def forward(self, deep: Tensor, like: Tensor) -> Tensor:
        doubled = functional.pixel_shuffle(functional.conv2d(deep, self.weight, padding=1), 2)
        return doubled[..., : like.shape[-2], : like.shape[-1]]


class FusionNeck(nn.Module):
    def __init__(
        self,
        inputs: Sequence[int],
        width: int,
        outputs: Sequence[int],
        *,
        batch_norm: bool,
        upsample: str = "nearest",
        concatenate: bool = True,
    ) -> None:
        super().__init__()
        if upsample not in UPSAMPLERS:
            raise ModelError(
                f"There is no upsampler named {upsample!r}. Choose from: {', '.join(UPSAMPLERS)}."
            )
        self.concatenate = concatenate
        self.upsamplers = nn.ModuleList(
            SubPixelUpsampling(width) if upsample == "learned" else Interpolation(upsample)
            for _ in inputs[1:]
        )
        self.laterals = nn.ModuleList(
            convolution(channels, width, 1, batch_norm=batch_norm, relu=False) for channels in inputs
        )
        self.fusions = nn.ModuleList(
            convolution((1 + concatenate) * width, channels, 3, batch_norm=batch_norm, relu=True)
            for channels in outputs
        )

    def forward(self, sources: Sequence[Tensor]) -> list[Tensor]:
        laterals = [layer(source) for layer, source in zip(self.laterals, sources, strict=True)]
        pyramid = [laterals[-1]]
        for level in reversed(range(len(self.upsamplers))):
            pyramid.insert(0, laterals[level] + self.upsamplers[level](pyramid[0], laterals[level]))
        return [
            layer(torch.cat([summed, lateral], dim=1) if self.concatenate else summed)
            for layer, summed, lateral in zip(self.fusions, pyramid, laterals, strict=True)
        ]
