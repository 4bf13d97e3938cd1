"""Frozen backbones that describe each cell of a picture: (1, H, W, 3) uint8 to (1, rows, columns, C).

Neither kind serves alone. The CNN sees colour and missing parts, and DINOv2 sees fine cracks in a texture.
"""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import load_state_dict
from torch import Tensor, nn
from torch.nn import functional

from partsight.models.layers.backbone import Normalise, unfit_weights

CELL = 16  # px
DINOV2 = "vit_small_patch14_dinov2.lvd142m"
PATCH = 14  # px, to which DINOv2's cells are shrunk
BLOCKS = 3, 6  # later ones cost as much again, and tell kinds of object apart rather than surfaces


class CnnFeatures(nn.Module):
    """A backbone's first two maps, each averaged over a neighbourhood as in PatchCore (Roth et al. 2022)."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, image: Tensor) -> Tensor:
        *finer, coarse = self.backbone(image)[:2]
        maps = [functional.avg_pool2d(each, 4, 2, 1, count_include_pad=False) for each in finer]
        maps.append(functional.avg_pool2d(coarse, 3, 1, 1, count_include_pad=False))
        return torch.cat(maps, dim=1).permute(0, 2, 3, 1)


class VitFeatures(nn.Module):
    """DINOv2-small's patch tokens at unit length, as in AnomalyDINO (Damm et al. 2024)."""

    def __init__(self, weights: Path, size: tuple[int, int]) -> None:
        super().__init__()
        self.grid = size[1] // CELL, size[0] // CELL
        self.normalise = Normalise(DINOV2)
        try:
            state = load_state_dict(str(weights), weights_only=True)
            used = {k: v for k, v in state.items() if k[:7] != "blocks." or int(k.split(".")[1]) < BLOCKS[-1]}
            self.vit: Any = timm.create_model(
                DINOV2,
                pretrained=True,
                pretrained_cfg_overlay={"state_dict": used},
                depth=BLOCKS[-1],
                img_size=tuple(PATCH * cells for cells in self.grid),
            )
        except Exception as error:  # each file type fails in its own way
            raise unfit_weights(weights, DINOV2) from error

    def forward(self, image: Tensor) -> Tensor:
        pixels = functional.interpolate(self.normalise(image), self.vit.patch_embed.img_size, mode="bilinear")
        blocks = [block - 1 for block in BLOCKS]
        tokens = self.vit.forward_intermediates(pixels, blocks, output_fmt="NLC", intermediates_only=True)
        return torch.cat([functional.normalize(each, dim=2) for each in tokens], dim=2).view(
            1, *self.grid, -1
        )
