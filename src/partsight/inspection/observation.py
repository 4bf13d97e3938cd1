"""What the models saw in one photograph, before any rule or threshold is applied."""

from dataclasses import dataclass
from typing import NamedTuple

from partsight.detections import Detections
from partsight.inspection.record import Cause


class Doubt(NamedTuple):
    """Why a verdict cannot be trusted."""

    reason: str
    cause: Cause


@dataclass(frozen=True)
class Observation:
    """Holds no picture, so that thousands can be kept and judged again at other thresholds."""

    detections: Detections
    size: tuple[int, int] | None = None  # width and height
    doubt: Doubt | None = None  # the frame shows nothing that can be judged
