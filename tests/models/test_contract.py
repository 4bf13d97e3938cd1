"""What training, export and explanation rely on, for every model."""

import numpy as np
import pytest
import torch
from safetensors.torch import save
from torch.testing import assert_close

from partsight.errors import ModelError
from partsight.models import MODELS, SHIPPED, build_model
from partsight.models.network import IGNORED
from partsight.models.restoring import inherit, restore
from partsight.runtime.card import ModelCard, Suppression
from partsight.runtime.model_folder import GRAPH, WEIGHTS, write_model
from partsight.runtime.preprocessing import Preprocessing
from partsight.runtime.session import open_graph
from partsight.training.export.to_onnx import export, torch_graph, verify
from tests.models.by_hand import noise, targets_of

CLASSES = ("nut", "bolt", "rivet")


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def square(name):
    return 300 if "ssd" in name else None


@pytest.fixture(scope="module")
def network(name):
    torch.manual_seed(0)
    light = {} if name in SHIPPED else {"backbone": "resnet18"}
    network = build_model(name, len(CLASSES), pretrained=False, **light)
    for key, weights in network.state_dict().items():
        # Fresh biases are all alike, and a fresh ResNet's branches are silent.
        if key.endswith((".bias", "bn2.weight")):
            weights += 0.1 * torch.rand_like(weights)
    return network


@pytest.fixture(scope="module")
def saved(name, network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    card = ModelCard(
        model=name,
        architecture=network.architecture,
        classes=CLASSES,
        roles=("part",) * len(CLASSES),
        preprocessing=Preprocessing(),
        suppression=Suppression(iou=0.5),
        thresholds=dict.fromkeys(CLASSES, 0.5),
    )
    parts = {GRAPH: b"", WEIGHTS: save(network.state_dict())}
    return folder, write_model(folder, card, parts, overwrite=False)


@pytest.fixture
def image(square):
    return noise(1, square or 64, square or 80)


@torch.no_grad()
def candidates(network, image):
    return network.eval().candidates(image)


def learn(network, square, objects):
    """The loss of one image, leaving its gradients in the network and batch norm as it was."""
    statistics = [(buffer, buffer.clone()) for buffer in network.buffers()]
    network.train().zero_grad()
    total = sum(network.loss(noise(1, square or 144, square or 160), targets_of(objects)).values())
    total.backward()
    for buffer, before in statistics:
        buffer.copy_(before)
    assert total.isfinite()
    assert all(weights.grad.isfinite().all() for weights in network.parameters() if weights.requires_grad)
    return total


def test_a_labelled_image_reaches_the_first_layer_and_the_classes(network, square):
    learn(network, square, [(0, [9, 9, 135, 137]), (2, [100, 20, 103, 24]), (IGNORED, [140, 0, 160, 30])])
    assert next(weights for weights in network.backbone.parameters() if weights.requires_grad).grad.any()
    assert any(network.get_parameter(key).grad.any() for key in network.class_weights())


def test_an_image_without_objects_teaches_background(network, square):
    assert learn(network, square, []) > 0
    assert next(weights for weights in network.backbone.parameters() if weights.requires_grad).grad.any()


def test_a_crowd_is_not_taught_as_background(network, square):
    assert learn(network, square, [(IGNORED, [-500, -500, 800, 800])]) == 0


def test_the_levels_share_out_the_candidates(network, image):
    boxes, scores = candidates(network, image)
    with torch.no_grad():
        levels = network.levels(image)
    assert scores.shape == (1, boxes.shape[1], len(CLASSES))
    assert 0 <= scores.min() < scores.max() <= 1
    assert_close(torch.cat([level.boxes for level in levels]), boxes[0])
    assert_close(torch.cat([level.scores for level in levels]), scores[0])
    assert len({level.name for level in levels}) == len(levels)
    heights = [level.source.shape[1] for level in levels]
    assert heights == sorted(set(heights), reverse=True)
    for level in levels:
        assert len(level.weights) == len(level.source)
        assert level.fused is None or level.fused.shape[1:] == level.source.shape[1:]


def test_a_restored_network_finds_the_same(network, saved, image):
    assert_close(candidates(restore(*saved), image), candidates(network, image), atol=0, rtol=0)


def test_classes_are_inherited_by_name_when_added_dropped_and_reordered(name, network, saved, image):
    def boxes_and_odds(network, first, second):
        """Where two classes are found and the odds between them, which other classes do not change."""
        boxes, scores = (part[0] for part in candidates(network, image))
        ours, theirs = (scores[:, label] > 0 for label in (first, second))
        return boxes[ours], boxes[theirs], scores[ours, first] / scores[theirs, second]

    heir = inherit(*saved, ["rivet", "washer", "clip", "nut"])
    assert candidates(heir, image)[1].shape[2] == 4
    assert_close(boxes_and_odds(heir, 3, 0), boxes_and_odds(network, 0, 2), atol=1e-3, rtol=1e-4)
    if name not in ("default", "fast"):
        for key, rows in heir.class_weights().items():
            assert rows[0].equal(network.class_weights()[key][0]), "background"


@pytest.mark.parametrize("name", ["default"], indirect=True)
def test_weights_that_the_card_does_not_describe_are_refused(saved):
    folder, card = saved
    with pytest.raises(ModelError, match="does not describe its weights"):
        restore(folder, card.model_copy(update={"classes": ("nut",)}))


def test_the_export_finds_what_torch_finds(network, square):
    exported = open_graph(export(network.eval(), square), threads=1)
    # The last frame is too small for any proposal.
    sizes = [(square, square)] if square else [(75, 133), (150, 67), (12, 14)]
    frames = [noise(1, *size)[0].numpy() for size in sizes]
    verify(network, exported, frames)
    for ours, theirs in zip(torch_graph(network)(frames[0]), exported(frames[0]), strict=True):
        np.testing.assert_allclose(np.sort(theirs, axis=0), np.sort(ours, axis=0), rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize(
    ("backbone", "last_frozen"), [("resnet18", "layer1"), ("mobilenetv4_conv_small", "blocks.0")]
)
def test_frozen_layers_keep_their_weights_and_statistics_and_all_others_learn(backbone, last_frozen):
    network = build_model("default", 1, pretrained=False, backbone=backbone, frozen_stride=4).train()
    before = {key: value.clone() for key, value in network.backbone.stages.state_dict().items()}
    sum(network.loss(noise(2, 64, 64), targets_of([(0, [9, 9, 40, 40])], [])).values()).backward()
    torch.optim.AdamW(network.parameters(), lr=0.1, weight_decay=0.1).step()
    after = network.backbone.stages.state_dict()
    kept = [
        before[key].equal(after[key])
        for key in before
        if key.endswith(("running_mean", "conv1.weight", "conv.weight"))
    ]
    names = [key for key in before if key.endswith(("running_mean", "conv1.weight", "conv.weight"))]
    edge = max(row for row, key in enumerate(names) if key.startswith(last_frozen)) + 1
    assert all(kept[:edge])
    assert not any(kept[edge : edge + 2])
    assert all(weights.grad is not None for weights in network.parameters() if weights.requires_grad)


def test_at_first_a_wide_crop_s_background_weighs_less_than_its_one_object():
    torch.manual_seed(0)
    network = build_model("default", 3, pretrained=False).train()
    assert network(noise(2, 256, 256))[0].logits.sigmoid().sum(dim=(1, 2)).max() < 3  # an object has 8 cells


def test_an_unknown_model_is_refused_with_the_choices():
    with pytest.raises(ModelError, match=r"'ssd'.*fpef-ssd300"):
        build_model("ssd", 1, pretrained=False)
