"""What the history holds of a piece, and of a trigger."""

from dataclasses import dataclass
from typing import Literal, NotRequired

from partsight.errors import PartsightError
from partsight.inspection.record import Record

Mark = Literal["good", "faulty"]


class NotRecorded(PartsightError):
    """The history or the log cannot be written, so there is no verdict."""


class Entry(Record):
    """A verdict's record, and what the station knows beside it."""

    job: int
    job_name: NotRequired[str]  # an unknown job has none
    link: NotRequired[str]
    trigger: NotRequired[int]


class Piece(Entry):
    piece: int  # its number in the history
    picture_kept: bool
    mark: NotRequired[Mark]  # what a person found it to be


@dataclass(frozen=True, eq=False)
class Trigger:
    link: str
    number: int
    job: int
    time: float  # when it came, by time.time()
