import pytest
import torch
from torch import nn

from partsight.models import build_model
from tests.models.by_hand import encoded, noise, parameter_count


def outline(name):
    with torch.device("meta"):
        return build_model(name, 20, pretrained=False)


@pytest.fixture(scope="module")
def light():
    torch.manual_seed(0)
    return build_model("ace-faster-rcnn", 3, pretrained=False, backbone="resnet18")


@pytest.mark.parametrize(("name", "count"), [("faster-rcnn", 137_078_239), ("ace-faster-rcnn", 137_087_473)])
def test_the_parameters_are_the_papers(name, count):
    assert parameter_count(outline(name)) == count


def test_vgg_ends_at_conv5_3_with_conv1_and_conv2_frozen():
    network = outline("faster-rcnn")
    assert [weights.requires_grad for weights in network.parameters()] == [False] * 8 + [True] * 32
    assert network.backbone(noise(1, 608, 800).to("meta"))[0].shape == (1, 512, 38, 50)
    assert network.head.dropout.p == 0.5


def test_the_light_trunk_has_frozen_batch_norm(light):
    image = noise(1, 64, 96)
    (features,) = light.train().backbone(image)
    assert features.shape == (1, 256, 4, 6)
    assert features.equal(light.eval().backbone(image)[0])
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in light.modules())
    assert light.head.fc7.weight.shape == (1024, 1024)


def test_new_weights_are_normal_with_the_papers_deviations(light):
    layers = [*light.proposer.children(), light.head.scores, light.head.boxes]
    assert [layer.weight.std().item() for layer in layers] == pytest.approx([0.01] * 4 + [0.001], rel=0.05)
    assert not any(layer.bias.any() for layer in layers)


@torch.no_grad()
def test_each_class_scores_its_own_box_of_a_region(light):
    image = noise(1, 64, 96)
    regions, logits, offsets = light.eval()(image)
    boxes, scores = (part[0] for part in light.candidates(image))
    for label in range(3):
        own = scores[:, label] > 0
        assert scores[own].sum(dim=1).tolist() == pytest.approx(logits.softmax(dim=1)[:, label + 1].tolist())
        for box, region, wanted in zip(boxes[own], regions, offsets[:, label + 1], strict=True):
            assert encoded(box.tolist(), region.tolist()) == pytest.approx(wanted.tolist(), abs=2e-5)
