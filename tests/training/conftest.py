import pytest
import timm
import torch
from safetensors.torch import save_file

from tests.training.shapes import write_shapes


@pytest.fixture(scope="session")
def random_weights(tmp_path_factory):
    """A weights file for a backbone, so that no test downloads one."""
    folder = tmp_path_factory.mktemp("weights")

    def write(backbone):
        path = folder / f"{backbone}.safetensors"
        if not path.exists():
            torch.manual_seed(0)
            save_file(timm.create_model(backbone).state_dict(), path)
        return path

    return write


@pytest.fixture(scope="session")
def tiny(random_weights):
    """Options for a run whose accuracy does not matter."""
    return {"backbone": "test_resnet", "backbone_weights": random_weights("test_resnet"), "batch": 2}


@pytest.fixture(scope="session")
def tiny_flags(tiny):
    return [part for name, value in tiny.items() for part in (f"--{name.replace('_', '-')}", str(value))]


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("data") / "shapes")
