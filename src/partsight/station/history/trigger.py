"""A trigger as the history holds it, and the error of a history that cannot be written."""

from dataclasses import dataclass

from partsight.errors import PartsightError


class NotRecorded(PartsightError):
    """The history or the log cannot be written, so there is no verdict."""


@dataclass(frozen=True, eq=False)
class Trigger:
    link: str
    number: int
    job: int
    time: float  # when it came, by time.time()
