"""What holds for the package as a whole."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import partsight
from partsight.images import save_image
from tests.runtime.fake_model import picture, write_fake_model

SOURCE = Path(partsight.__file__).parent
LAYERS = [
    "",  # the modules at the top
    "_utils",
    "images",
    "data",
    "geometry",
    "runtime",
    "drawing",
    "sources",
    "outputs",
    "evaluation",
    "inspection",
    "pipelines",
    "qualification",
    "station",
    "analysis",
    "models",
    "training",
    "cli",
]
TRAINING_ONLY = {"torch", "torchvision", "timm", "accelerate", "safetensors", "onnx"}
WITHOUT_EXTRA = """
import sys
sys.modules.update(dict.fromkeys("torch torchvision timm accelerate safetensors onnx fastapi".split()))
from partsight.cli.app import main
main()
"""


def python(code, *arguments, **options):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, **options)


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield [*node.module.split("."), node.names[0].name]


def test_each_layer_imports_only_from_those_above_it():
    for path in set(SOURCE.rglob("*.py")) - {
        SOURCE / name for name in ("__init__.py", "__main__.py", "api.py")
    }:
        layer = (*path.relative_to(SOURCE).parts[:-1], "")[0]
        for package, *inside in imports(path):
            assert package not in TRAINING_ONLY or layer in ("models", "training"), path
            if package == "partsight" and inside and inside[0] in LAYERS:
                assert LAYERS.index(inside[0]) <= LAYERS.index(layer), path


def test_no_module_hides_a_function_of_the_same_name():
    assert not {path.stem for path in SOURCE.iterdir()} & set(partsight.__all__)


def test_importing_the_package_and_its_commands_loads_nothing_heavy():
    ran = python(
        "import sys, partsight.cli.app; print({'numpy', 'cv2', 'torch', 'pydantic'} & set(sys.modules))"
    )
    assert ran.stdout.strip() == "set()"


def test_detect_needs_no_torch_and_leaves_no_telemetry_behind(tmp_path):
    save_image(tmp_path / "a.png", picture({(1, 1): (255, 0)}))
    home = tmp_path / "home"
    home.mkdir()
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))
    }
    arguments = "detect", write_fake_model(tmp_path / "m"), tmp_path / "a.png"
    ran = python(WITHOUT_EXTRA, *arguments, env=environment | {"HOME": str(home)})
    assert "Objects: 1." in ran.stdout
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [(("train", "data", "--out", "m"), "train"), (("demo",), "train"), (("serve", "m"), "serve")],
)
def test_a_command_that_needs_an_extra_says_how_to_get_it(arguments, extra, tmp_path):
    ran = python(WITHOUT_EXTRA, *arguments, cwd=tmp_path)
    assert ran.returncode == 2
    assert f'pip install ".[{extra}]"' in ran.stderr


def test_every_public_name_exists():
    assert all(getattr(partsight, name).__name__ == name for name in partsight.__all__)
