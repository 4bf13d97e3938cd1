"""What a request may say. Anything else is an error, since to ignore ?product=B is to judge by A's rules."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import HTTPException, Query, Request
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from partsight.inspection.record import Verdict
from partsight.station.history import Mark

MOST_NAME = 255


def _in_range(time: datetime) -> datetime:
    if not 1971 <= time.year < 3000:  # beyond which Windows has no local time
        raise ValueError("the year must be from 1971 to 2999")
    return time


Time = Annotated[datetime, AfterValidator(_in_range)]
Number = Annotated[int, Field(ge=0, lt=2**63)]


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")


Nothing = Annotated[Parameters, Query()]


class Upload(Parameters):
    name: str | None = Field(None, max_length=MOST_NAME, description="The piece's name in its record.")
    job: str | None = Field(None, max_length=MOST_NAME, description="A number or name; else the current job.")
    picture: bool = Field(False, description="Add the photograph with its boxes drawn.")


class Span(Parameters):
    job: Number | None = Field(None, description="A job's number.")
    since: Time | None = Field(None, description="ISO 8601. Without a zone, it is the station's time.")
    until: Time | None = Field(None, description="Not included.")


class Filter(Span):
    name: str | None = Field(None, max_length=MOST_NAME, description="Any part of the name, in any case.")
    verdict: Verdict | None = None
    mark: Literal["good", "faulty", "any"] | None = None


class Search(Filter):
    before: Number | None = Field(None, description="The last `piece` of the page before.")
    limit: int = Field(50, ge=1, le=500, description="Up to 500; 50 by default.")


class Period(Span):
    shift: Time | None = Field(None, description="A time in the shift, in place of since and until.")
    steps: int = Field(48, ge=1, le=1000, description="The most steps to cut the period into; 48 by default.")


class View(Parameters):
    boxes: bool = Field(True, description="False gives the bare photograph.")
    side: int | None = Field(None, ge=16, description="Reduce it to this many pixels on its longer side.")


class Wait(Parameters):
    after: str | None = Field(None, description="The `version` last seen: wait up to a second for a change.")


class JobChoice(Parameters):
    job: int | str = Field(description="A number or name.")


class Marking(Parameters):
    mark: Mark | None = Field(description="What the piece really was. Null takes the mark away.")


async def refuse_repeats(request: Request) -> None:
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if count > 1:
            raise HTTPException(422, f"{name}: It is given {count} times. Give it once.")


def describe(error: dict[str, Any]) -> str:
    """One of pydantic's errors as a sentence."""
    unknown = error["type"] == "extra_forbidden"
    return f"{error['loc'][-1]}: {'There is no such parameter; see /docs' if unknown else error['msg']}."
