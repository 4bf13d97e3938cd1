"""The detection head, which classifies and refines regions of one image.

R: regions. C: classes. Output 0 is background.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou, roi_pool

from partsight.models.faster_rcnn.anchors import STRIDE
from partsight.models.faster_rcnn.proposals import initialise
from partsight.models.faster_rcnn.sampling import sample
from partsight.models.layers.box_coder import VARIANCES, encode
from partsight.models.layers.crowds import in_crowds

POOLED_SIDE = 7
SAMPLED_REGIONS = 128
FOREGROUND_IOU = 0.5


class RegionHead(nn.Module):
    def __init__(self, channels: int, width: int, num_classes: int, *, dropout: float) -> None:
        super().__init__()
        self.fc6 = nn.Linear(channels * POOLED_SIDE**2, width)
        self.fc7 = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        self.scores = nn.Linear(width, num_classes + 1)
        self.boxes = nn.Linear(width, 4 * (num_classes + 1))
        initialise(self.scores, deviation=0.01)
        initialise(self.boxes, deviation=0.001)

    def forward(self, features: Tensor, regions: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (R, C + 1) and each class's own offsets (R, C + 1, 4)."""
        if features.requires_grad:
            # Pooling's gradient comes channels first, which would slow every layer of the trunk.
            features.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
        in_image_zero = torch.cat([torch.zeros_like(regions[:, :1]), regions], dim=1)
        pooled = roi_pool(features.float(), in_image_zero, POOLED_SIDE, 1 / STRIDE).flatten(1)
        hidden = self.dropout(self.fc7(self.dropout(self.fc6(pooled).relu())).relu())
        offsets = self.boxes(hidden).float().reshape(-1, self.scores.out_features, 4)
        return self.scores(hidden).float(), offsets


def sample_regions(
    proposals: Tensor, objects: Tensor, labels: Tensor, crowds: Tensor, count: int = SAMPLED_REGIONS
) -> tuple[Tensor, Tensor, Tensor]:
    """Regions, foreground first; the output that each should give; and the foreground's wanted offsets."""
    regions = torch.cat([proposals, objects])
    # A row of zeros gives an image without objects something to take the maximum of.
    overlap, owners = torch.cat([box_iou(objects, regions), regions.new_zeros(1, len(regions))]).max(dim=0)
    positive = overlap >= FOREGROUND_IOU
    negative = ~positive & ~in_crowds(regions, crowds)
    foreground, background = sample(positive, negative, count, positive_share=0.25)
    outputs = torch.cat([labels[owners[foreground]] + 1, torch.zeros_like(background)])
    wanted = encode(objects[owners[foreground]], regions[foreground], VARIANCES)
    return regions[torch.cat([foreground, background])], outputs, wanted


def region_loss(logits: Tensor, offsets: Tensor, outputs: Tensor, wanted: Tensor) -> dict[str, Tensor]:
    foreground = torch.arange(len(wanted), device=outputs.device)
    scores = functional.cross_entropy(logits, outputs, reduction="sum")
    boxes = functional.smooth_l1_loss(offsets[foreground, outputs[foreground]], wanted, reduction="sum")
    return {"class": scores / max(len(outputs), 1), "box": boxes / max(len(outputs), 1)}
