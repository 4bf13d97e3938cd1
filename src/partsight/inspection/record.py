"""The record of a verdict: a line of JSON, the body of an HTTP answer, a row of a CSV file or the history.

Its fields are spelt here alone. The columns of a CSV file and the OpenAPI page are made from them.
"""

import json
from collections.abc import Iterable
from enum import IntEnum
from typing import Annotated, Any, Literal, Required, get_args

from pydantic import Field
from typing_extensions import TypedDict  # pydantic cannot describe Python 3.11's own

from partsight.outputs.layouts import LOGGED_AT, OTHER_VALUES

Verdict = Literal["pass", "fail", "uninspected"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
Mark = Literal["good", "faulty"]
Value = int | float | list[float] | None


class Cause(IntEnum):
    """Why a piece did not pass, for a PLC's register. The codes from 1 to 8999 are numbers of rules."""

    NONE = 0
    ANOMALY = 9000
    ERROR = 9001
    UNREADABLE = 9002
    WRONG_SIZE = 9003
    STRANGE_FRAME = 9004
    OUT_OF_VIEW = 9005
    NO_MATCH = 9006
    AMBIGUOUS = 9007
    UNFIT_MODEL = 9008
    FROZEN = 9009
    DEFECT = 9010  # failed by a defect that no rule allows
    PIECE_SIZE = 9011  # failed because the whole piece is too large or small
    PIECE_TURNED = 9012  # failed because it lies another way round than every good piece
    SECOND_PIECE = 9013  # failed because another lies beside it
    # From here on, only a station gives them.
    NO_FRAME = 9020
    UNKNOWN_JOB = 9021
    BUSY = 9022
    NOT_RECORDED = 9023
    UNTRIGGERED = 9024


def about(text: str) -> Any:
    """A field's description on the OpenAPI page."""
    return Field(description=text)


class FoundObject(TypedDict, total=False):
    """One object or anomaly."""

    label: Required[Annotated[str, about("Its class.")]]
    score: Required[Annotated[float, about("How sure the model is, from 0 to 1.")]]
    box: Required[Annotated[list[float], about("Left, top, right, bottom, in the upright image's pixels.")]]
    size_mm: Annotated[list[float], about("Its width and height, with a calibration.")]
    centre_mm: Annotated[list[float], about("Its centre's x and y, with a calibration.")]


class Sighting(TypedDict, total=False):
    """What was found in one photograph."""

    image: Annotated[str, about("The piece's name, or its file or source.")]
    width: Annotated[int, about("The upright photograph's width, in pixels.")]
    height: Annotated[int, about("The upright photograph's height, in pixels.")]
    detections: Annotated[list[FoundObject], about("The objects and anomalies that were found.")]
    error: Annotated[str, about("Why there is no size and there are no detections.")]


class _Columns(TypedDict, total=False):
    """The fields that follow `image` in a CSV file. New ones go at the end, as programs count columns."""

    verdict: Required[Annotated[Verdict, about("Only `pass` passes.")]]
    reasons: Required[Annotated[list[str], about("The broken rules; all, for a pass; or what prevented it.")]]
    inspected_at: Required[Annotated[str, about("When it was judged: ISO 8601, in UTC.")]]
    frame: Annotated[int, about("The frame's number in its video or stream.")]
    time: Annotated[float, about("The frame's time in its video or stream, in seconds.")]
    dropped: Annotated[int, about("How many frames of a live source went uninspected before this one.")]
    model_sha256: Annotated[str, about("The digest of model.json, which holds those of the other files.")]
    rules_sha256: Annotated[str, about("The digest of the rules file.")]
    score: Annotated[float, about("How near the piece came to failing. 1 is the limit.")]
    cause: Required[Annotated[int, about("0 for a pass, the first broken rule's number, or 9000 and up.")]]
    reference: Annotated[str, about("The name of the reference that the piece matched.")]
    engine: Annotated[str, about("The graph that ran, and its device.")]
    reference_sha256: Annotated[str, about("The digest of that reference.")]
    calibration_sha256: Annotated[str, about("The digest of the calibration file.")]
    written_at: Annotated[str, about("When a watched file was written.")]


class Record(Sighting, _Columns, total=False):
    """The verdict on one piece. A key that does not apply is left out."""

    causes: Required[Annotated[list[str], about("Short names of what is wrong, to count pieces by.")]]
    pose: Annotated[dict[str, float], about("x, y, degrees and scale, against the reference.")]
    values: Annotated[dict[str, Value], about("Each rule's count or size, or a list of sizes, by its name.")]
    tools: Annotated[list[str], about("The tools that ran.")]
    notes: Annotated[list[str], about("What limits this verdict.")]


class Entry(Record, total=False):
    """A verdict's record, and what a station knows beside it."""

    job: Required[Annotated[int, about("The job's number.")]]
    job_name: Annotated[str, about("The job's name. An unknown job has none.")]
    link: Annotated[str, about("The link by which the trigger came.")]
    trigger: Annotated[int, about("The PLC's number for the piece.")]


class Piece(Entry, total=False):
    """A piece as a station's history holds it."""

    piece: Required[Annotated[int, about("Its number in the history.")]]
    picture_kept: Required[Annotated[bool, about("Whether the history still has its photograph.")]]
    mark: Annotated[Mark, about("What a person found it to be.")]


COLUMNS = ("image", *_Columns.__annotations__)
TAKEN_NAMES = {*Piece.__annotations__, LOGGED_AT, OTHER_VALUES}
VALUE_PREFIX = "values."


def column_of(name: str) -> str:
    """The heading of a rule's value: its name, unless that could pass for another column or a formula."""
    is_plain = name.isprintable() and name == name.strip() and name[:1] not in "=+-@'"
    if is_plain and name.casefold() not in TAKEN_NAMES and not name.startswith(VALUE_PREFIX):
        return name
    return VALUE_PREFIX + json.dumps(name, ensure_ascii=False)[1:-1]  # escaped, so a header is one line


def value_columns(record: Record) -> dict[str, Value]:
    """The values that a record has, by their headings."""
    return {column_of(name): value for name, value in record.get("values", {}).items() if value is not None}


def csv_cells(record: Record) -> dict[str, str]:
    """The cells of a CSV row that are not simply a field's text."""
    values = {column: json.dumps(value) for column, value in value_columns(record).items()}
    return {"reasons": sentences(record["reasons"]), **values}


def sentences(reasons: Iterable[str]) -> str:
    """Reasons as running text."""
    return " ".join(reason if reason.endswith(".") else f"{reason}." for reason in reasons)
