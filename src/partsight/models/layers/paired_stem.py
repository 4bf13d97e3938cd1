"""Widen a backbone's first convolution, so that it reads a piece and its reference together.

The filters see the piece as before, plus its difference from the reference in false colour. Where the two
agree, every map is exactly ImageNet's; where they do not, the colour-opponent filters answer from step one.
"""

import torch
from torch import nn

from partsight.errors import ModelError

# Column c is the colour that a difference in channel c is shown as. The matrix has full rank, so no
# difference is lost, and it turns a difference in brightness into one between magenta and green.
FALSE_COLOUR = torch.tensor([[0.9, 0.1, -0.3], [-0.3, -0.7, -0.3], [-0.3, 0.1, 0.9]])


@torch.no_grad()
def widen_stem(stages: nn.Module) -> None:
    stem = next((layer for layer in stages.modules() if isinstance(layer, nn.Conv2d)), None)
    if stem is None or stem.in_channels != 3 or stem.groups != 1:
        raise ModelError("This backbone does not start with a plain convolution. Choose another.")
    difference = torch.einsum("ochw,cd->odhw", stem.weight, FALSE_COLOUR)
    stem.weight.data = torch.cat([stem.weight + difference, -difference], dim=1)
    stem.in_channels = 6
