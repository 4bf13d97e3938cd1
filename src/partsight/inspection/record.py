"""The record of a verdict: a line of JSON, the body of an HTTP answer, a row of a CSV file or the history."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, Literal, NotRequired, TypedDict, get_args

Verdict = Literal["pass", "fail", "uninspected"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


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
    DEFECT = 9010
    PIECE_SIZE = 9011
    # From here on, only a station gives them.
    NO_FRAME = 9020
    UNKNOWN_JOB = 9021
    BUSY = 9022
    NOT_RECORDED = 9023
    UNTRIGGERED = 9024


class Record(TypedDict):
    """A key that does not apply is left out."""

    image: NotRequired[str]
    frame: NotRequired[int]
    time: NotRequired[float]
    dropped: NotRequired[int]
    written_at: NotRequired[str]
    verdict: Verdict
    reasons: list[str]
    width: NotRequired[int]
    height: NotRequired[int]
    detections: NotRequired[list[dict[str, Any]]]
    error: NotRequired[str]  # in the place of the three above
    inspected_at: str
    model_sha256: NotRequired[str]
    rules_sha256: NotRequired[str]
    score: NotRequired[float]
    cause: int
    causes: list[str]
    reference: NotRequired[str]
    pose: NotRequired[dict[str, float]]
    engine: NotRequired[str]
    reference_sha256: NotRequired[str]
    calibration_sha256: NotRequired[str]


# New ones go at the end, so that an older log's header is the beginning of this one.
COLUMNS = (
    "image",
    "verdict",
    "reasons",
    "inspected_at",
    "frame",
    "time",
    "dropped",
    "model_sha256",
    "rules_sha256",
    "score",
    "cause",
    "reference",
    "engine",
    "reference_sha256",
    "calibration_sha256",
    "written_at",
)


def csv_row(record: Record) -> dict[str, str]:
    """The text of each of `COLUMNS`."""
    cells: dict[str, object] = {**record, "reasons": sentences(record["reasons"])}
    return {name: str(cells.get(name, "")) for name in COLUMNS}


def sentences(reasons: Iterable[str]) -> str:
    """Reasons as running text."""
    return " ".join(reason if reason.endswith(".") else f"{reason}." for reason in reasons)
