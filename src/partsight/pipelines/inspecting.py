"""`partsight.inspect`: a verdict for each image or frame."""

import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from partsight.geometry.references import ReferenceSource
from partsight.inspection.inspector import Inspector, load_inspector
from partsight.inspection.overlay import draw_verdict
from partsight.inspection.record import COLUMNS, Record, column_of, csv_cells, sentences, value_columns
from partsight.inspection.verdict import Inspection
from partsight.outputs.layouts import OTHER_VALUES, VERDICT_LINES, Csv
from partsight.outputs.result_files import Write, recording
from partsight.pipelines.loop import Loop, PathLike, refuse_options_of_opening
from partsight.pipelines.results import Result, Results
from partsight.runtime.detector import Device
from partsight.sources.feed import Feed, Sources
from partsight.sources.frame import Frame, ReadError


@dataclass(frozen=True, kw_only=True, eq=False)
class InspectionResult(Result):
    """Has every attribute of its `inspection` too: `verdict`, `reasons`, `passed`, `detections`."""

    inspection: Inspection

    def __getattr__(self, name: str) -> Any:
        if name == "inspection" or name.startswith("_"):  # which a copy asks for before it has any field
            raise AttributeError(name)
        return getattr(self.inspection, name)

    def __bool__(self) -> bool:
        return self.inspection.passed

    def annotated(self) -> np.ndarray:
        return draw_verdict(self.rgb if self.pixels else None, self.inspection)

    def to_json(self) -> Record:
        return self.inspection.to_json()

    def tally(self) -> Counter[str]:
        return Counter[str]([self.inspection.verdict]) + Counter(uninspected=self.origin.dropped or 0)

    def to_rows(self) -> list[dict[str, Any]]:
        record = self.to_json()
        row = {name: value for name, value in record.items() if name not in ("detections", "values")}
        return [row | {"reasons": sentences(record["reasons"])} | value_columns(record)]


class InspectionResults(Results[InspectionResult]):
    """`counts()` has the number of each verdict. Frames that were dropped count as uninspected."""

    COLUMNS = ("image", "verdict", "reasons", "score")

    def __init__(
        self, coming: Generator[InspectionResult, None, None], feed: Feed, inspector: Inspector
    ) -> None:
        super().__init__(coming, feed.total, feed.endless)
        self.inspector = inspector

    @property
    def passed(self) -> bool:
        """Whether there were pieces, and every one so far has passed."""
        return self.counts().keys() == {"pass"}

    def __bool__(self) -> bool:
        """So that `if partsight.inspect(...):` cannot let every piece through."""
        return self.passed

    def to_pandas(self) -> Any:
        """A row for each verdict. The rules' values come last, each in a column, also if no piece has it."""
        table, values = super().to_pandas(), list(map(column_of, self.inspector.value_names))
        return table.reindex(columns=[*(name for name in table if name not in values), *values])


def inspect(
    model: PathLike | Inspector,
    source: Sources,
    rules: PathLike | None = None,
    *,
    reference: ReferenceSource | None = None,
    calibration: PathLike | None = None,
    device: Device | None = None,
    json: PathLike | None = None,
    csv: PathLike | None = None,
    draw: PathLike | None = None,
    watch: bool = False,
    stream: bool = False,
    stop: threading.Event | None = None,
) -> InspectionResults:
    """Give each piece a verdict: pass, fail or uninspected.

    The options are those of `partsight inspect`; `stream` and `stop` are as for `partsight.detect`.
    """
    if isinstance(model, Inspector):
        refuse_options_of_opening(
            "inspector", rules=rules, reference=reference, calibration=calibration, device=device
        )
        inspector = model
    else:
        inspector = load_inspector(model, rules, reference=reference, calibration=calibration, device=device)
    loop = Loop(
        source,
        inspector.detector.card,
        records=[(json, VERDICT_LINES), (csv, verdict_csv(lambda: inspector.value_names))],
        draw=draw,
        watch=watch,
        stream=stream,
        stop=stop,
    )
    return loop.deliver(InspectionResults(loop.run(partial(_inspect, inspector)), loop.feed, inspector))


def verdict_csv(value_names: Callable[[], Iterable[str]] = tuple) -> Csv:
    """The layout of a CSV file of verdicts. A new one gets a column for each of the `value_names`."""
    return Csv("verdicts", (*COLUMNS, OTHER_VALUES), csv_cells, lambda: map(column_of, value_names()))


def verdict_log(
    path: Path | None, value_names: Callable[[], Iterable[str]] = tuple
) -> AbstractContextManager[Write]:
    """Yields a function that adds a record to a log, which is CSV or JSON Lines by its name."""
    is_csv = path and path.suffix.lower() == ".csv"
    return recording(path, "log", verdict_csv(value_names) if is_csv else VERDICT_LINES)


def _inspect(inspector: Inspector, frame: Frame | ReadError) -> InspectionResult:
    inspection = inspector.inspect_frame(frame)
    return InspectionResult(
        origin=frame.origin,
        error=inspection.reasons[0] if inspection.detections is None else None,
        pixels=(lambda: frame.rgb) if isinstance(frame, Frame) else None,
        inspection=inspection,
    )
