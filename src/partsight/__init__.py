"""Find small parts and defects in photographs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from partsight.errors import PartsightError

if TYPE_CHECKING:
    from partsight.analysis.compare import compare
    from partsight.api import train
    from partsight.detections import Detections
    from partsight.evaluation.evaluating import evaluate
    from partsight.geometry.calibration import Calibration
    from partsight.geometry.chessboard import calibrate
    from partsight.images.ace import ace
    from partsight.inspection.inspector import Inspector, load_inspector
    from partsight.inspection.verdict import Inspection
    from partsight.pipelines.detecting import DetectionResult, detect
    from partsight.pipelines.enhancing import enhance
    from partsight.pipelines.inspecting import InspectionResult, inspect
    from partsight.pipelines.pictures import draw
    from partsight.pipelines.results import Results
    from partsight.qualification import qualify
    from partsight.runtime.detector import Detector, load

__all__ = [
    "Calibration",
    "DetectionResult",
    "Detections",
    "Detector",
    "Inspection",
    "InspectionResult",
    "Inspector",
    "PartsightError",
    "Results",
    "ace",
    "calibrate",
    "compare",
    "detect",
    "draw",
    "enhance",
    "evaluate",
    "inspect",
    "load",
    "load_inspector",
    "qualify",
    "train",
]

# Imported on first use, so that `import partsight` and `--help` wait for no NumPy or OpenCV.
_HOMES = {
    "Calibration": "geometry.calibration",
    "DetectionResult": "pipelines.detecting",
    "Detections": "detections",
    "Detector": "runtime.detector",
    "Inspection": "inspection.verdict",
    "InspectionResult": "pipelines.inspecting",
    "Inspector": "inspection.inspector",
    "Results": "pipelines.results",
    "ace": "images.ace",
    "calibrate": "geometry.chessboard",
    "compare": "analysis.compare",
    "detect": "pipelines.detecting",
    "draw": "pipelines.pictures",
    "enhance": "pipelines.enhancing",
    "evaluate": "evaluation.evaluating",
    "inspect": "pipelines.inspecting",
    "load": "runtime.detector",
    "load_inspector": "inspection.inspector",
    "qualify": "qualification",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'partsight' has no attribute {name!r}")
    return getattr(import_module(f"partsight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    """For completion in a notebook."""
    return sorted({*globals(), *__all__})
