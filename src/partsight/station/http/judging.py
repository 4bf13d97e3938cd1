"""The routes that take a photograph."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from partsight.station.http.answers import Json, Objects, Verdict, answers
from partsight.station.http.parameters import Upload
from partsight.station.http.pictures import inline
from partsight.station.http.uploads import receive
from partsight.station.station import Station

WORKERS = 2  # one decodes and measures while the other's frame is in the network
REFUSALS = {
    400: "The form is broken, or does not hold one file.",
    408: "The upload took too long.",
    413: "The upload is too large.",
    422: "A parameter or the job is wrong or unknown.",
    503: "The queue is full. Try again.",
}
BINARY = {"type": "string", "format": "binary"}
FORM = {"type": "object", "properties": {"file": BINARY}, "required": ["file"]}
CONTENT = {"multipart/form-data": {"schema": FORM}, "application/octet-stream": {"schema": BINARY}}
PHOTOGRAPH = {"requestBody": {"required": True, "content": CONTENT}}

Work = Callable[[Station, bytes, str, Upload], Response]


def judging_routes(station: Station, most_bytes: int, queue: int) -> APIRouter:
    routes = APIRouter()
    workers, places = ThreadPoolExecutor(WORKERS), asyncio.Semaphore(queue)

    async def run(work: Work, request: Request, asked: Upload) -> Response:
        # The place is taken before the body is read, so that the queue bounds the memory.
        if places.locked():
            raise HTTPException(
                503, f"{queue} photographs are waiting already. Try again.", {"Retry-After": "1"}
            )
        async with places:
            content, own_name = await receive(request, most_bytes)
            name = asked.name or own_name or "upload"
            return await asyncio.wrap_future(workers.submit(work, station, content, name, asked))

    def pinned(asked: Upload) -> Upload:
        """With the job that is current now, which may not be so once the photograph has had its turn."""
        return asked.model_copy(update={"job": str(station.jobs.find(asked.job).number)})

    refusals = REFUSALS | {422: "A parameter or the job is wrong or unknown, or the image is not whole."}

    @routes.post("/detect", responses=answers(Objects, refusals), openapi_extra=PHOTOGRAPH)
    async def detect(request: Request, asked: Annotated[Upload, Query()]) -> Response:
        """Find the objects in one photograph, sent as the body or as the one file of a form."""
        return await run(_detect, request, pinned(asked))

    refusals = REFUSALS | {409: "The job has no rules.", 500: "The verdict could not be recorded."}

    @routes.post("/inspect", responses=answers(Verdict, refusals), openapi_extra=PHOTOGRAPH)
    async def inspect(request: Request, asked: Annotated[Upload, Query()]) -> Response:
        """Judge one photograph. One that cannot be read is `uninspected`. Only the verdict `pass` passes."""
        if station.jobs.find(asked.job).inspector is None:
            raise HTTPException(409, "There are no rules to judge by. Start the server with --rules FILE.")
        return await run(_inspect, request, pinned(asked))

    return routes


def _detect(station: Station, content: bytes, name: str, asked: Upload) -> Response:
    result = station.detect(content, name, asked.job)
    picture = inline(result.annotated() if asked.picture else None)
    return Json(result.to_json() | picture, 422 if result.error else 200)


def _inspect(station: Station, content: bytes, name: str, asked: Upload) -> Response:
    piece = station.inspect(content, name, asked.job)
    return Json({**piece, **inline(station.picture(piece["piece"]) if asked.picture else None)})
