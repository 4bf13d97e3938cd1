"""Saying how to get the packages that a plain install leaves out."""

from importlib.util import find_spec

from partsight.errors import PartsightError

TRAINING_PACKAGES = ("torch", "torchvision", "timm", "accelerate", "safetensors", "onnx")


def require_training(purpose: str = "Training") -> None:
    if missing := [name for name in TRAINING_PACKAGES if find_spec(name) is None]:
        raise PartsightError(
            f"{purpose} needs the `train` extra ({', '.join(missing)} not installed). "
            'In the Partsight checkout, run: pip install ".[train]"'
        )
