import numpy as np
import pytest
import torch

from partsight.models.layers.backbone import Backbone
from partsight.runtime.frame_check import EVEN_GREY
from partsight.runtime.session import open_graph
from partsight.training.export.scene import CONTRAST, Scene
from partsight.training.export.to_onnx import traced

SIDE = 64


@pytest.fixture(scope="module")
def backbone():
    torch.manual_seed(0)
    return Backbone("resnet18", (8, 16), pretrained=False)


def stripes(contrast, count=8, seed=0):
    rows = np.random.default_rng(seed).integers(-4, 5, (count, SIDE, 1, 1))
    return torch.from_numpy((EVEN_GREY + contrast * np.tile(rows, (1, 1, SIDE, 3))).astype(np.uint8))


@torch.no_grad()
def remembering(backbone, images):
    scene = Scene(backbone, images)
    scene.remember(scene.features(images))
    return scene


@torch.no_grad()
def test_a_faint_product_is_seen_as_clearly_as_a_bold_one(backbone):
    faint, bold = (remembering(backbone, stripes(each)).features(stripes(each, seed=1)) for each in (2, 20))
    assert (faint - bold).abs().max() < 0.01 * bold.abs().max()


@torch.no_grad()
def test_the_graph_gives_the_same_distances_and_a_plain_picture_is_far(backbone):
    scene = remembering(backbone, stripes(2))
    graph = open_graph(traced(scene, (SIDE, SIDE), ["distance"]))
    images = torch.cat([stripes(2, count=3, seed=1), stripes(0, count=1)])
    *ordinary, plain = distances = [float(graph(image.numpy())[0]) for image in images]
    assert distances == pytest.approx(scene(images).tolist(), rel=1e-3)
    assert plain > 1.5 * max(ordinary)


class Pixels(torch.nn.Module):
    def forward(self, images):
        return [images.permute(0, 3, 1, 2) - EVEN_GREY]


def test_features_are_means_and_deviations_and_keep_half_of_an_images_own_contrast():
    def banded(contrast):
        return (EVEN_GREY + contrast * torch.tensor([1, -1]).view(1, 2, 1, 1).expand(1, 2, 2, 3)).byte()

    scene = Scene(Pixels(), banded(10))
    for contrast, stretched in (10, CONTRAST), (40, 2 * CONTRAST):
        assert scene.features(banded(contrast))[0].tolist() == pytest.approx(
            [0] * 3 + [stretched] * 3, abs=0.1
        )
