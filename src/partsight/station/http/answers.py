"""The shapes of the answers, for openapi.json, and their encoding."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from fastapi.responses import JSONResponse
from pydantic import BaseModel

from partsight.inspection.record import Piece, Sighting, about

NO_STORE = {"Cache-Control": "no-store"}  # no cache may keep a record or a picture for whoever comes next


class Json(JSONResponse):
    def __init__(self, content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(content, status, {**NO_STORE, **(headers or {})})

    def render(self, content: Any) -> bytes:
        # Escaped, since a file's name may hold bytes that are not UTF-8.
        return json.dumps(content, separators=(",", ":")).encode()


InlinePicture = Annotated[str, about("A JPEG, as a data address, if it was asked for.")]


class Objects(Sighting):
    picture: NotRequired[InlinePicture]


class Verdict(Piece):
    picture: NotRequired[InlinePicture]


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
