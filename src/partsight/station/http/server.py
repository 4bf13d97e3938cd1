"""The HTTP service and its operator page."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from importlib.resources import files
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from jinja2 import Environment, PackageLoader
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException as Refusal

from partsight.station.http.access import admit
from partsight.station.http.uploads import MOST_NAME, receive
from partsight.station.station import Station

WORKERS = 2  # one decodes and measures while the other's frame is in the network
ASSETS = {"operator.js": "text/javascript", "style.css": "text/css"}
POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}

Name = Annotated[
    str | None, Query(max_length=MOST_NAME, description="The piece's name in the answer and the log.")
]
Picture = Annotated[bool, Query(description="Add the photograph with its boxes drawn.")]


class Box(BaseModel):
    label: str
    score: float
    box: list[float] = Field(description="Left, top, right and bottom, in pixels of the upright photograph.")


class Objects(BaseModel):
    image: str = Field(description="The piece's name.")
    width: int | None = None
    height: int | None = None
    detections: list[Box] | None = None
    error: str | None = Field(None, description="In place of the size and the detections.")
    picture: str | None = Field(None, description="A JPEG, as a data address.")


class Verdict(Objects):
    verdict: Literal["pass", "fail", "uninspected"]
    reasons: list[str]
    inspected_at: str = Field(description="ISO 8601, in UTC.")
    model_sha256: str = Field(description="Of model.json.")
    rules_sha256: str


class Error(BaseModel):
    error: str


def _taking_a_photograph(answer: type[BaseModel], refusals: dict[int, str]) -> dict[str, Any]:
    binary = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"file": binary}, "required": ["file"]}
    content = {"multipart/form-data": {"schema": form}, "application/octet-stream": {"schema": binary}}
    refusals |= {
        400: "The form is broken, or does not hold one file.",
        401: "The token is missing or wrong.",
        403: "There is no token, and the request comes from another site's page.",
        408: "The upload took too long.",
        413: "The upload is too large.",
        503: "The queue is full. Try again.",
    }
    responses = {status: {"model": Error, "description": text} for status, text in sorted(refusals.items())}
    return {
        "responses": {200: {"model": answer, "description": "The result."}} | responses,
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }


def create_app(station: Station, *, token: str | None, most_bytes: int, queue: int) -> FastAPI:
    # FastAPI's own pages of documentation load scripts from the internet.
    app = FastAPI(title="Partsight", version=version("partsight"), docs_url=None, redoc_url=None)
    workers, places = ThreadPoolExecutor(WORKERS), asyncio.Semaphore(queue)

    async def admitted(request: Request) -> None:
        admit(request, token)

    guarded = APIRouter(
        dependencies=[Depends(admitted), *([Depends(HTTPBearer(auto_error=False))] if token else [])]
    )

    async def run(
        job: Callable[[bytes, str, bool], dict[str, Any]], request: Request, name: str | None, picture: bool
    ) -> dict[str, Any]:
        # The place is taken before the body is read, so that the queue bounds the memory.
        if places.locked():
            raise HTTPException(
                503, f"{queue} photographs are waiting already. Try again.", {"Retry-After": "1"}
            )
        async with places:
            content, own_name = await receive(request, most_bytes)
            name = name or own_name or "upload"
            return await asyncio.get_running_loop().run_in_executor(workers, job, content, name, picture)

    @guarded.post("/detect", **_taking_a_photograph(Objects, {422: "The upload is not a whole image."}))
    async def detect(request: Request, name: Name = None, picture: Picture = False) -> Response:
        """Find the objects in one photograph, sent as the body or as the one file of a form."""
        record = await run(station.detect, request, name, picture)
        return JSONResponse(record, 422 if "error" in record else 200)

    refusals = {
        409: "The server has no rules.",
        422: "A parameter is wrong.",
        500: "The verdict was not logged.",
    }

    @guarded.post("/inspect", **_taking_a_photograph(Verdict, refusals))
    async def inspect(request: Request, name: Name = None, picture: Picture = False) -> Response:
        """Judge one photograph. One that cannot be read is `uninspected`. Only the verdict `pass` passes."""
        if station.inspector is None:
            raise HTTPException(409, "There are no rules to judge by. Start the server with --rules FILE.")
        try:
            return JSONResponse(await run(station.inspect, request, name, picture))
        except OSError as error:
            raise HTTPException(
                500, f"The log cannot be written ({error.strerror}), so there is no verdict."
            ) from error

    @guarded.get("/recent")
    def recent() -> dict[str, Any]:
        """The count of each verdict since the start, the yield in percent, and the latest pieces."""
        return station.tally()

    app.include_router(guarded)

    @app.get("/health")
    async def health() -> dict[str, str | bool]:
        """Whether the server is up and has rules. It needs no token."""
        return {"status": "ok", "rules": station.inspector is not None}

    @app.exception_handler(Refusal)
    async def refused(_: Request, refusal: Refusal) -> Response:
        return JSONResponse({"error": refusal.detail}, refusal.status_code, refusal.headers)

    @app.exception_handler(RequestValidationError)
    async def wrong_parameter(_: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"error": " ".join(f"{e['loc'][-1]}: {e['msg']}." for e in error.errors())}, 422)

    _add_pages(app, station)
    return app


def _add_pages(app: FastAPI, station: Station) -> None:
    templates = Environment(loader=PackageLoader(__package__, "page"), autoescape=True)
    operator = templates.get_template("operator.html").render(has_rules=station.inspector is not None)
    documentation = templates.get_template("docs.html").render(api=app.openapi())
    assets = {name: (files(__package__) / "page" / name).read_bytes() for name in ASSETS}

    @app.get("/", include_in_schema=False)
    async def operator_page() -> Response:
        return HTMLResponse(operator, headers=POLICY)

    @app.get("/docs", include_in_schema=False)
    async def documentation_page() -> Response:
        return HTMLResponse(documentation, headers=POLICY)

    @app.get("/assets/{name}", include_in_schema=False)
    async def asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(404, "Not Found")
        return Response(assets[name], media_type=ASSETS[name])
