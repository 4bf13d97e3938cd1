"""Choosing the anchors and regions that one image's loss is taken over."""

import torch
from torch import Tensor


def sample(positive: Tensor, negative: Tensor, count: int, positive_share: float) -> tuple[Tensor, Tensor]:
    """Random indices from two masks: up to the share of positives, and negatives to make up the count."""

    def pick(mask: Tensor, most: int) -> Tensor:
        indices = mask.nonzero()[:, 0]
        return indices[torch.randperm(len(indices))[:most].to(indices.device)]

    positives = pick(positive, int(count * positive_share))
    return positives, pick(negative, count - len(positives))
