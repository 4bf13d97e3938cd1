import pytest

from tests.training.shapes import write_shapes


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
