"""Where the cells of a feature map lie in the input, and how a head's outputs are listed to match."""

import torch
from torch import Tensor


def cell_centres(rows: int, columns: int, stride: float, device: torch.device | None = None) -> Tensor:
    """The x and y of each cell, row by row: (rows * columns, 2)."""
    down, across = ((torch.arange(side, device=device).float() + 0.5) * stride for side in (rows, columns))
    y, x = torch.meshgrid(down, across, indexing="ij")
    return torch.stack([x, y], dim=2).reshape(-1, 2)


def boxes_around(centres: Tensor, shapes: Tensor) -> Tensor:
    """A box of each (width, height) at each centre, cell by cell: (cells * shapes, 4)."""
    return torch.cat([centres[:, None] - shapes / 2, centres[:, None] + shapes / 2], dim=2).reshape(-1, 4)


def by_box(outputs: Tensor, values: int) -> Tensor:
    """From (B, shapes * values, rows, columns) to (B, cells * shapes, values).

    In float32, because bfloat16 cannot tell pixel 257 from 256.
    """
    return outputs.permute(0, 2, 3, 1).reshape(outputs.shape[0], -1, values).float()
