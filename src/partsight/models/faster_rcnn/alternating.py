"""The four-step alternating training of Ren et al. 2015, section 3.2."""

import copy
from enum import IntEnum

import torch
from torch import Tensor, nn

from partsight.models.faster_rcnn.network import FasterRcnn
from partsight.models.faster_rcnn.proposals import TRAINING_COUNTS, proposal_loss
from partsight.models.faster_rcnn.regions import SAMPLED_REGIONS
from partsight.models.layers.crowds import crowds_of
from partsight.models.network import Targets


class Stage(IntEnum):
    FIRST_PROPOSER = 1  # on a trunk of its own, from ImageNet
    DETECTOR = 2  # the trunk and head, from ImageNet, on the first proposer's regions
    PROPOSER = 3  # on the detector's frozen trunk
    HEAD = 4  # on the new regions

    @property
    def images_per_step(self) -> int:
        return 1 if self in (Stage.FIRST_PROPOSER, Stage.PROPOSER) else 2


class Alternation(nn.Module):
    """Holds the first stage's network beside the one that is kept. Only a stage's parts get gradients."""

    def __init__(self, network: FasterRcnn) -> None:
        super().__init__()
        self.network = network
        self.first_backbone, self.first_proposer = (
            copy.deepcopy(network.backbone),
            copy.deepcopy(network.proposer),
        )

    def loss(self, image: Tensor, targets: Targets, stage: Stage) -> dict[str, Tensor]:
        """For a batch of one image."""
        (objects, labels), crowds = targets.of(0), crowds_of(targets, 0)
        network, early = self.network, stage <= Stage.DETECTOR
        trunk, proposer = (
            (self.first_backbone, self.first_proposer) if early else (network.backbone, network.proposer)
        )

        with torch.set_grad_enabled(stage == Stage.FIRST_PROPOSER):
            (features,) = trunk(image)
        if stage in (Stage.FIRST_PROPOSER, Stage.PROPOSER):
            return proposal_loss(proposer(features, image), objects, crowds)

        with torch.no_grad():
            proposals = proposer.propose(proposer(features, image), TRAINING_COUNTS)
        if stage == Stage.DETECTOR:
            (features,) = network.backbone(image)
        return network.head_loss(
            features, proposals, objects, labels, crowds, SAMPLED_REGIONS // stage.images_per_step
        )
