"""`partsight.detect`: the objects in images, videos and streams."""

import threading
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from partsight.detections import COLUMNS, Detections
from partsight.drawing.boxes import draw_detections
from partsight.errors import ImageError, PartsightError
from partsight.outputs.labels import LabelFormat, LabelWriter
from partsight.outputs.layouts import DETECTION_LINES
from partsight.pipelines.loop import Loop, PathLike, optional_path, refuse_options_of_opening
from partsight.pipelines.results import Result, Results
from partsight.runtime.detector import AP_MIN_SCORE, Detector, load, require_score
from partsight.sources.feed import Sources
from partsight.sources.frame import Frame, ReadError


@dataclass(frozen=True, kw_only=True, eq=False)
class DetectionResult(Result):
    size: tuple[int, int] = (0, 0)  # width and height
    found: Detections | None = None

    @property
    def detections(self) -> Detections:
        """Raises for an image that was not read, so that nothing takes it for one without objects."""
        if self.found is None:
            raise ImageError(self.error)
        return self.found

    def annotated(self) -> np.ndarray | None:
        return None if self.found is None else draw_detections(self.rgb, self.found)

    def to_json(self) -> dict[str, Any]:
        if self.found is None:
            return self.origin.to_json() | {"error": self.error}
        width, height = self.size
        return self.origin.to_json() | {
            "width": width,
            "height": height,
            "detections": self.found.to_records(),
        }

    def tally(self) -> Counter[str]:
        return Counter() if self.found is None else self.found.counts()

    def to_rows(self) -> list[dict[str, Any]]:
        """One for each object. An image without any, or with an error, keeps a row without a label."""
        if self.found is None:
            return [self.to_json()]
        return [self.origin.to_json() | row for row in self.found.to_rows() or [{}]]


class DetectionResults(Results[DetectionResult]):
    """`counts()` has the number of objects of each class."""

    COLUMNS = ("image", *COLUMNS, "error")


def detect(
    model: PathLike | Detector,
    source: Sources,
    *,
    json: PathLike | None = None,
    draw: PathLike | None = None,
    min_score: float | None = None,
    watch: bool = False,
    tile: int | None = None,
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
        refuse_options_of_opening("detector", tile=tile)
    detector = model if isinstance(model, Detector) else load(model, tile=tile)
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

    def each() -> Generator[DetectionResult, None, None]:
        yield from loop.run(partial(_detect_and_label, detector, labels, min_score))
        notes.extend(labels.write(detector.classes))

    return loop.deliver(DetectionResults(each(), loop.feed.total, loop.feed.endless, notes))


def detect_in(
    detector: Detector, frame: Frame | ReadError, *, min_score: float | None = None
) -> DetectionResult:
    if isinstance(frame, ReadError):
        return DetectionResult(origin=frame.origin, error=frame.error)
    try:
        found = detector.detect(frame.rgb, min_score=min_score)
    except ImageError as error:
        return DetectionResult(origin=frame.origin, error=f"{frame.origin}: {error}")
    except PartsightError:
        raise
    except Exception as error:  # NumPy, OpenCV and ONNX Runtime each have their own for a lack of memory
        return DetectionResult(
            origin=frame.origin, error=f"{frame.origin}: the model failed on it: {error!r}"
        )
    height, width = frame.rgb.shape[:2]
    return DetectionResult(origin=frame.origin, pixels=lambda: frame.rgb, size=(width, height), found=found)


def _detect_and_label(
    detector: Detector, labels: LabelWriter, min_score: float | None, frame: Frame | ReadError
) -> DetectionResult:
    result = detect_in(detector, frame, min_score=min_score)
    if result.found is not None:
        labels.add(result.origin, result.size, result.found)
        if labels.voc_results:
            # The server draws a whole precision-recall curve, so it needs the weak detections too.
            labels.add_scored(
                result.origin, detector.detect_for_scoring(result.rgb, min_score or AP_MIN_SCORE)
            )
    return result
