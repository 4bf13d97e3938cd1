"""`partsight.detect`: the objects in images, videos and streams."""

import threading
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from partsight.detections import COLUMNS, Detections
from partsight.drawing.boxes import draw_detections
from partsight.drawing.heat import draw_heat
from partsight.errors import ImageError, PartsightError
from partsight.geometry.calibration import Calibration
from partsight.geometry.references import ReferenceSource
from partsight.outputs.labels import LabelFormat, LabelWriter
from partsight.outputs.layouts import DETECTION_LINES
from partsight.pipelines.loop import Loop, PathLike, optional_path, refuse_options_of_opening
from partsight.pipelines.results import Result, Results
from partsight.runtime.detector import AP_MIN_SCORE, Detector, Device, load, require_score
from partsight.sources.feed import Feed, Sources
from partsight.sources.frame import Frame, ReadError

MM = ("width_mm", "height_mm", "x_mm", "y_mm")


@dataclass(frozen=True, kw_only=True, eq=False)
class DetectionResult(Result):
    size: tuple[int, int] = (0, 0)  # width and height
    found: Detections | None = None
    heat: np.ndarray | None = field(default=None, repr=False)  # of a model without classes; 1 is the limit
    calibration: Calibration | None = field(default=None, repr=False)

    @property
    def detections(self) -> Detections:
        """Raises for an image that was not read, so that nothing takes it for one without objects."""
        if self.found is None:
            raise ImageError(self.error)
        return self.found

    def annotated(self) -> np.ndarray | None:
        if self.found is None or self.pixels is None:
            return None
        return draw_detections(self.rgb if self.heat is None else draw_heat(self.rgb, self.heat), self.found)

    def to_json(self) -> dict[str, Any]:
        if self.found is None:
            return self.origin.to_json() | {"error": self.error}
        line = self.origin.to_json() | {"width": self.size[0], "height": self.size[1]}
        if self.calibration is None:
            return line | {"detections": self.found.to_records()}
        return line | {
            "detections": self.calibration.records(self.found),
            "calibration_sha256": self.calibration.sha256,
        }

    def tally(self) -> Counter[str]:
        return Counter() if self.found is None else self.found.counts()

    def to_rows(self) -> list[dict[str, Any]]:
        """One for each object. An image without any, or with an error, keeps a row without a label."""
        if self.found is None:
            return [self.to_json()]
        rows = self.found.to_rows()
        if self.calibration:
            measures = np.hstack(self.calibration.measure(self.found.boxes)).round(3).tolist()
            rows = [row | dict(zip(MM, mm, strict=True)) for row, mm in zip(rows, measures, strict=True)]
        return [self.origin.to_json() | row for row in rows or [{}]]


class DetectionResults(Results[DetectionResult]):
    """`counts()` has the number of objects of each class."""

    COLUMNS = ("image", *COLUMNS, "error")

    def __init__(
        self, coming: Generator[DetectionResult, None, None], feed: Feed, detector: Detector, notes: list[str]
    ) -> None:
        super().__init__(coming, feed.total, feed.endless)
        self.detector = detector
        self.notes = notes  # sentences on the label files, once they are written


def detect(
    model: PathLike | Detector,
    source: Sources,
    *,
    json: PathLike | None = None,
    draw: PathLike | None = None,
    min_score: float | None = None,
    watch: bool = False,
    reference: ReferenceSource | None = None,
    calibration: PathLike | None = None,
    tile: int | None = None,
    device: Device | None = None,
    labels_out: PathLike | None = None,
    format: LabelFormat | None = None,
    voc_results: PathLike | None = None,
    stream: bool = False,
    stop: threading.Event | None = None,
) -> DetectionResults:
    """Find objects in images, videos and folders; or in a camera, a stream or a watched folder.

    The options are those of `partsight detect`. What cannot be read gives a result with an `error`.
    With `stream`, each result is made as it is asked for. `stop` ends a source that has no end.
    """
    require_score(min_score)
    labels = LabelWriter(optional_path(labels_out), format, optional_path(voc_results))
    if isinstance(model, Detector):
        refuse_options_of_opening("detector", tile=tile, device=device, reference=reference)
    detector = (
        model if isinstance(model, Detector) else load(model, tile=tile, device=device, reference=reference)
    )
    scale = None if calibration is None else Calibration.load(calibration)
    loop = Loop(
        source,
        detector.card,
        records=[(json, DETECTION_LINES)],
        draw=draw,
        watch=watch,
        stream=stream,
        stop=stop,
        other_outputs=labels.outputs,
    )
    labels.require_image_files(loop.feed)

    notes: list[str] = []

    def work(frame: Frame | ReadError) -> DetectionResult:
        result = detect_in(detector, frame, min_score=min_score, calibration=scale)
        if result.found is not None:
            labels.add(result.origin, result.size, result.found)
            if voc_results:
                # The server draws a whole precision-recall curve, so it needs the weak detections too.
                weak = detector.detect_for_scoring(result.rgb, min_score or AP_MIN_SCORE)
                labels.add_scored(result.origin, weak)
        return result

    def each() -> Generator[DetectionResult, None, None]:
        yield from loop.run(work)
        notes.extend(labels.write(detector.classes))

    return loop.deliver(DetectionResults(each(), loop.feed, detector, notes))


def detect_in(
    detector: Detector,
    frame: Frame | ReadError,
    *,
    min_score: float | None = None,
    calibration: Calibration | None = None,
) -> DetectionResult:
    def unread(reason: str) -> DetectionResult:
        return DetectionResult(origin=frame.origin, error=f"{frame.origin}: {reason}")

    if isinstance(frame, ReadError):
        return DetectionResult(origin=frame.origin, error=frame.error)
    size = frame.rgb.shape[1], frame.rgb.shape[0]
    if calibration and (reason := calibration.refusal(size)):
        return unread(f"cannot be measured, as {reason}.")
    try:
        found, anomalies = detector.find(frame.rgb, min_score)
    except ImageError as error:
        return unread(str(error))
    except PartsightError:
        raise
    except Exception as error:  # NumPy, OpenCV and ONNX Runtime each have their own for a lack of memory
        return unread(f"the model failed on it: {error!r}")
    return DetectionResult(
        origin=frame.origin,
        pixels=lambda: frame.rgb,
        size=size,
        found=found,
        heat=anomalies.heat if anomalies else None,
        calibration=calibration,
    )
