"""Saying how to get the packages that a plain install leaves out."""

from importlib.util import find_spec

from partsight.errors import PartsightError


def require_training(purpose: str = "Training") -> None:
    require_extra("train", ("torch", "torchvision", "timm", "accelerate", "safetensors", "onnx"), purpose)


def require_serving() -> None:
    require_extra("serve", ("fastapi", "uvicorn", "python_multipart"), "Serving")


def require_extra(extra: str, packages: tuple[str, ...], purpose: str) -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        raise PartsightError(
            f"{purpose} needs the `{extra}` extra ({', '.join(missing)} not installed). "
            f'In the Partsight checkout, run: pip install ".[{extra}]"'
        )
