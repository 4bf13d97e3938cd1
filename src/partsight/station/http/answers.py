"""The shapes of the answers, for openapi.json, and their encoding."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from partsight.inspection import record
from partsight.station.history import Mark

NO_STORE = {"Cache-Control": "no-store"}  # no cache may keep a record or a picture for whoever comes next


class Json(JSONResponse):
    def __init__(self, content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(content, status, {**NO_STORE, **(headers or {})})

    def render(self, content: Any) -> bytes:
        # Escaped, since a file's name may hold bytes that are not UTF-8.
        return json.dumps(content, separators=(",", ":")).encode()


class Answer(BaseModel):
    model_config = ConfigDict(extra="allow")  # a job's reference and calibration add to a record


class Box(Answer):
    label: str
    score: float
    box: list[float] = Field(description="Left, top, right and bottom, in pixels of the upright photograph.")


class Objects(Answer):
    image: str = Field(description="The piece's name.")
    width: int | None = None
    height: int | None = None
    detections: list[Box] | None = None
    error: str | None = Field(None, description="In place of the size and the detections.")
    picture: str | None = Field(None, description="A JPEG, as a data address.")


class Verdict(Objects):
    verdict: record.Verdict
    reasons: list[str]
    score: float | None = Field(None, description="How near the piece came to failing. 1 is the limit.")
    inspected_at: str = Field(description="ISO 8601, in UTC.")
    model_sha256: str | None = Field(None, description="Of model.json.")
    rules_sha256: str | None = None
    piece: int = Field(description="Its number in the history.")
    job: int
    job_name: str | None = None
    trigger: int | None = Field(None, description="The PLC's number for it.")
    picture_kept: bool
    mark: Mark | None = None


class Error(BaseModel):
    error: str


def answers(success: Any, refusals: dict[int, str] | None = None) -> dict[int | str, dict[str, Any]]:
    """For a route that needs the token. `success` is a model, or the media type of what is not JSON."""
    refusals = {
        401: "The token is missing or wrong.",
        403: "There is no token, and the request comes from another site's page.",
        422: "A parameter is wrong or unknown.",
    } | (refusals or {})
    shape = {"content": {success: {}}} if isinstance(success, str) else {"model": success}
    refused = {status: {"model": Error, "description": text} for status, text in sorted(refusals.items())}
    return {200: {"description": "The result.", **shape}, **refused}  # type: ignore[dict-item]
