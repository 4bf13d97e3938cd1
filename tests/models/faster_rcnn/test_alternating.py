import pytest
import torch

from partsight.models.faster_rcnn.alternating import Alternation, Stage
from partsight.models.faster_rcnn.network import FasterRcnn, VggTrunk
from partsight.models.faster_rcnn.proposals import ProposalNetwork
from partsight.models.faster_rcnn.regions import RegionHead
from tests.models.by_hand import noise, numbers, targets_of

TARGETS = targets_of([(1, [20, 20, 50, 54])])
PARTS = ("first_backbone", "first_proposer", "network.backbone", "network.proposer", "network.head")


@pytest.fixture
def alternation():
    trunk = VggTrunk(torch.nn.Sequential(torch.nn.Conv2d(3, 4, 16, stride=16))).requires_grad_()
    return Alternation(FasterRcnn(trunk, ProposalNetwork(4, (16, 32), 4), RegionHead(4, 16, 2, dropout=0)))


@pytest.mark.parametrize("targets", [TARGETS, targets_of([])])
@pytest.mark.parametrize(
    ("stage", "learning", "read"),
    [
        (1, {"first_backbone", "first_proposer"}, set()),
        (2, {"network.backbone", "network.head"}, {"first_backbone", "first_proposer"}),
        (3, {"network.proposer"}, {"network.backbone"}),
        (4, {"network.head"}, {"network.backbone", "network.proposer"}),
    ],
)
def test_a_stage_trains_its_own_parts_on_what_earlier_stages_made(
    alternation, stage, learning, read, targets
):
    parts, ran = {name: alternation.get_submodule(name) for name in PARTS}, set()
    for name, part in parts.items():
        part.register_forward_hook(lambda *_, name=name: ran.add(name))
    sum(alternation.loss(noise(1, 96, 112), targets, Stage(stage)).values()).backward()
    # None and not zero, or weight decay and momentum would move the frozen parts.
    assert {
        name for name, part in parts.items() if any(p.grad is not None for p in part.parameters())
    } == learning
    assert ran == learning | read


@pytest.mark.parametrize(("stage", "regions"), [(Stage.DETECTOR, 64), (Stage.HEAD, 64), (None, 128)])
def test_two_images_share_the_128_regions_unless_training_is_joint(alternation, stage, regions):
    network, image, counts = alternation.network, noise(1, 96, 112), []
    network.head.register_forward_pre_hook(lambda _, inputs: counts.append(len(inputs[1])))
    alternation.loss(image, TARGETS, stage) if stage else network.loss(image, TARGETS)
    assert counts == [regions]


def test_joint_training_takes_the_mean_of_four_losses_over_images(alternation):
    network, images = alternation.network, noise(2, 48, 64)  # so small that nothing is left unsampled
    objects = [[(1, [10, 8, 40, 42])], []]
    first, second = (numbers(network.loss(images[i, None], targets_of(objects[i]))) for i in range(2))
    wanted = {
        name: (first[name] + second[name]) / 2 for name in ("proposal_class", "proposal_box", "class", "box")
    }
    assert numbers(network.loss(images, targets_of(*objects))) == pytest.approx(wanted, rel=1e-4)
