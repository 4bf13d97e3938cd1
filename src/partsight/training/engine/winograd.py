"""3x3 convolutions with a quarter of the multiplications: Winograd's F(4x4, 3x3) (Lavin and Gray 2016).

They are most of a step's work, and on a CPU torch computes them directly. Here each 6x6 tile of the input and
each kernel is carried to 36 points, where convolving is one matrix product for each point, and the result
is carried back to a 4x4 tile of the output.

B: images. C and K: channels in and out. T: tiles in the batch.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

LEAST_CHANNELS = 64  # with fewer, carrying the tiles there and back costs more than it saves
LEAST_TILES = 32  # and likewise the kernels
MOST_VALUES = 8_000_000  # in the maps; their tiles are kept for the gradient, and take 2.25 times the room


def _along_both_axes(*rows: list[float]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float64)
    return torch.kron(matrix, matrix).float()


# Polynomials are evaluated at 0, 1, -1, 2, -2 and infinity.
FROM_TILE = _along_both_axes(
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
)
FROM_KERNEL = _along_both_axes(
    [1 / 4, 0, 0],
    [-1 / 6, -1 / 6, -1 / 6],
    [-1 / 6, 1 / 6, -1 / 6],
    [1 / 24, 1 / 12, 1 / 6],
    [1 / 24, -1 / 12, 1 / 6],
    [0, 0, 1],
)
TO_TILE = _along_both_axes(
    [1, 1, 1, 1, 1, 0],
    [0, 1, -1, 2, -2, 0],
    [0, 1, 1, 4, 4, 0],
    [0, 1, -1, 8, -8, 1],
)


class Convolution(torch.autograd.Function):
    """`conv2d(maps, kernels, padding=1)`. Every stage is linear, so the gradient takes their transposes."""

    @staticmethod
    def forward(context: Any, maps: Tensor, kernels: Tensor) -> Tensor:
        tiles = _carry(FROM_TILE, _cut(maps, overlap=1))  # (36, T, C)
        points = _carry(FROM_KERNEL, kernels.flatten(2).permute(2, 0, 1))  # (36, K, C)
        context.save_for_backward(tiles, points)
        return _join(_carry(TO_TILE, tiles @ points.mT), maps, overlap=0)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (gradient,), (tiles, points) = gradients, context.saved_tensors
        spread = _carry(TO_TILE.T, _cut(gradient, overlap=0))  # (36, T, K)
        of_maps = of_kernels = None
        if context.needs_input_grad[0]:
            of_maps = _join(_carry(FROM_TILE.T, spread @ points), gradient, overlap=1)
        if context.needs_input_grad[1]:
            of_kernels = _carry(FROM_KERNEL.T, spread.mT @ tiles).permute(1, 2, 0).unflatten(2, (3, 3))
        return of_maps, of_kernels


class FastConvolutions(TorchFunctionMode):
    """Within this, every convolution that gains by it is a `Convolution`. The network itself stays plain."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is not torch.conv2d or kwargs or not _gains(*args):
            return func(*args, **(kwargs or {}))
        maps, kernels, bias, *_ = args
        result = Convolution.apply(maps, kernels)
        return result + bias[:, None, None] if bias is not None else result


def _gains(maps: Tensor, kernels: Tensor, *settings: Any) -> bool:
    return (
        settings[1:] == ((1, 1), (1, 1), (1, 1), 1)  # stride, padding, dilation and groups
        and kernels.shape[2:] == (3, 3)
        and min(kernels.shape[:2]) >= LEAST_CHANNELS
        and len(maps) * math.prod(_grid(maps)) >= LEAST_TILES
        and maps.numel() <= MOST_VALUES
    )


def _carry(matrix: Tensor, values: Tensor) -> Tensor:
    """The matrix times the first axis. Row by row of the second, which keeps each product in the cache."""
    return torch.bmm(matrix.expand(values.shape[1], -1, -1), values.transpose(0, 1)).transpose(0, 1)


def _grid(maps: Tensor) -> tuple[int, int]:
    return math.ceil(maps.shape[2] / 4), math.ceil(maps.shape[3] / 4)


def _cut(maps: Tensor, overlap: int) -> Tensor:
    """From (B, C, H, W) to (places in a tile, T, C). A tile is 4x4, with `overlap` more on every side."""
    (rows, columns), (_, channels, height, width), side = _grid(maps), maps.shape, 4 + 2 * overlap
    margins = overlap, overlap + 4 * columns - width, overlap, overlap + 4 * rows - height
    padded = functional.pad(maps, margins) if any(margins) else maps
    tiles = padded.unfold(2, side, 4).unfold(3, side, 4).permute(0, 2, 3, 4, 5, 1)
    return tiles.reshape(-1, side * side, channels).transpose(0, 1)


def _join(tiles: Tensor, like: Tensor, overlap: int) -> Tensor:
    """The transpose of `_cut`: where tiles overlap, they add up."""
    (rows, columns), (images, _, height, width), side = _grid(like), like.shape, 4 + 2 * overlap
    tiles = tiles.view(side, side, images, rows, columns, -1).permute(2, 3, 0, 4, 1, 5)
    if overlap:
        parts, tiles = tiles, tiles.new_zeros(images, rows + 1, 4, columns + 1, 4, tiles.shape[-1])
        tiles[:, :-1, :, :-1, :] = parts[:, :, :4, :, :4]
        tiles[:, :-1, :, 1:, :2] += parts[:, :, :4, :, 4:]
        tiles[:, 1:, :2, :-1, :] += parts[:, :, 4:, :, :4]
        tiles[:, 1:, :2, 1:, :2] += parts[:, :, 4:, :, 4:]
    planes = tiles.flatten(3, 4).flatten(1, 2)[:, overlap : overlap + height, overlap : overlap + width]
    # A copy, since autograd lets nothing change a view that a function returned, as ReLU would.
    return planes.permute(0, 3, 1, 2).clone(memory_format=torch.channels_last)
