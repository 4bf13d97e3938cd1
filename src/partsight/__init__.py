"""Find small parts and defects in photographs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from partsight.errors import PartsightError as PartsightError

if TYPE_CHECKING:  # "as" marks each name as public for type checkers
    from partsight.analysis.compare import compare as compare
    from partsight.api import train as train
    from partsight.detections import Detections as Detections
    from partsight.evaluation.evaluating import evaluate as evaluate
    from partsight.geometry.calibration import Calibration as Calibration
    from partsight.geometry.chessboard import calibrate as calibrate
    from partsight.images.ace import ace as ace
    from partsight.inspection.inspector import Inspector as Inspector
    from partsight.inspection.inspector import load_inspector as load_inspector
    from partsight.inspection.verdict import Inspection as Inspection
    from partsight.pipelines.annotating import draw as draw
    from partsight.pipelines.detecting import DetectionResult as DetectionResult
    from partsight.pipelines.detecting import detect as detect
    from partsight.pipelines.enhancing import enhance as enhance
    from partsight.pipelines.inspecting import InspectionResult as InspectionResult
    from partsight.pipelines.inspecting import inspect as inspect
    from partsight.pipelines.results import Results as Results
    from partsight.qualification import qualify as qualify
    from partsight.runtime.detector import Detector as Detector
    from partsight.runtime.detector import load as load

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
    "draw": "pipelines.annotating",
    "enhance": "pipelines.enhancing",
    "evaluate": "evaluation.evaluating",
    "inspect": "pipelines.inspecting",
    "load": "runtime.detector",
    "load_inspector": "inspection.inspector",
    "qualify": "qualification",
    "train": "api",
}
if not TYPE_CHECKING:  # they would read a computed list as hiding the names above
    __all__ = sorted(["PartsightError", *_HOMES])


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'partsight' has no attribute {name!r}")
    return getattr(import_module(f"partsight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    """The module's names with the lazy ones, for completion in a notebook."""
    return sorted({*globals(), *_HOMES})
