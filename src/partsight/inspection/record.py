"""The record of a verdict: a line of JSON, the body of an HTTP answer, a row of a CSV file or the history."""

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
    verdict: Verdict
    reasons: list[str]
    width: NotRequired[int]
    height: NotRequired[int]
    detections: NotRequired[list[dict[str, Any]]]
    error: NotRequired[str]  # in the place of the three above
    inspected_at: str
    model_sha256: NotRequired[str]
    rules_sha256: NotRequired[str]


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
)


def csv_row(record: Record) -> dict[str, str]:
    """The text of each of `COLUMNS`."""
    cells: dict[str, object] = {**record, "reasons": " ".join(record["reasons"])}
    return {name: str(cells.get(name, "")) for name in COLUMNS}
