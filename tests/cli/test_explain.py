import pytest
import torch
from safetensors.torch import save

from partsight._utils import extras
from partsight.images import save_image
from partsight.models import build_model
from partsight.runtime.model_folder import WEIGHTS, write_model
from tests.runtime.fake_model import fake_card, fake_parts, picture, write_fake_model


@pytest.fixture
def image(tmp_path):
    save_image(tmp_path / "part.png", picture({(2, 2): (250, 0)}))
    return tmp_path / "part.png"


def write_untrained(folder, name, *, broken=False, **preprocessing):
    torch.manual_seed(0)
    network = build_model(name, 2, pretrained=False, backbone="resnet18")
    if broken:
        next(network.parameters()).data.fill_(torch.nan)
    card = fake_card(**preprocessing).model_copy(update={"model": name, "architecture": network.architecture})
    weights = save({key: value.contiguous() for key, value in network.state_dict().items()})
    write_model(folder, card, fake_parts() | {WEIGHTS: weights}, overwrite=False)
    return folder


@pytest.mark.parametrize(
    ("name", "preprocessing", "levels"),
    [("default", {}, 2), ("fpef-ssd300", {"square": 300}, 6), ("ace-faster-rcnn", {"ace_slope": 5}, 1)],
)
def test_each_family_is_explained(cli, tmp_path, image, name, preprocessing, levels):
    model = write_untrained(tmp_path / "model", name, **preprocessing)
    ran = cli("explain", model, image, "--out", tmp_path / "out")
    assert ran.status == 0, ran.err
    kinds = sorted(path.stem.split("-")[0] for path in (tmp_path / "out").iterdir())
    assert kinds == ["detections", *["features"] * levels, "weights"]


def test_a_broken_network_is_not_drawn(cli, tmp_path, image):
    model = write_untrained(tmp_path / "model", "default", broken=True)
    assert "not numbers" in cli("explain", model, image, "--out", tmp_path / "out").err
    assert not (tmp_path / "out").exists()


def test_bad_usage_is_refused_with_a_remedy(cli, tmp_path, image, monkeypatch):
    command = "explain", write_fake_model(tmp_path / "model"), image, "--out"
    assert "not an empty folder" in cli(*command, tmp_path).err
    assert "such as 1,5,9, not '1-3'" in cli(*command, tmp_path / "out", "--channels", "1-3").err
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert "Looking inside a model needs the `train` extra" in cli(*command, tmp_path / "out").err
