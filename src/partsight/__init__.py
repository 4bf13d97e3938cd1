"""Find small parts and defects in photographs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from partsight.errors import PartsightError

if TYPE_CHECKING:
    from partsight.api import train
    from partsight.detections import Detections
    from partsight.evaluation.evaluating import evaluate
    from partsight.images.ace import ace
    from partsight.inspection.inspector import Inspection, Inspector, load_inspector
    from partsight.qualification import qualify
    from partsight.runtime.detector import Detector, load

__all__ = [
    "Detections",
    "Detector",
    "Inspection",
    "Inspector",
    "PartsightError",
    "ace",
    "evaluate",
    "load",
    "load_inspector",
    "qualify",
    "train",
]

# Imported on first use, so that `import partsight` and `--help` wait for no NumPy or OpenCV.
_HOMES = {
    "Detections": "detections",
    "Detector": "runtime.detector",
    "Inspection": "inspection.inspector",
    "Inspector": "inspection.inspector",
    "ace": "images.ace",
    "evaluate": "evaluation.evaluating",
    "load": "runtime.detector",
    "load_inspector": "inspection.inspector",
    "qualify": "qualification",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'partsight' has no attribute {name!r}")
    return getattr(import_module(f"partsight.{_HOMES[name]}"), name)
