"""The routes put together, behind the token, with one shape for every refusal."""

from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException as Refusal

from partsight.errors import PartsightError
from partsight.station.http.access import admit, admitting_first, is_admitted
from partsight.station.http.answers import Json
from partsight.station.http.judging import judging_routes
from partsight.station.http.live import Changes, live_routes
from partsight.station.http.pages import add_pages
from partsight.station.http.parameters import Nothing, describe, refuse_repeats
from partsight.station.http.pieces import history_routes
from partsight.station.jobs import UnknownJob
from partsight.station.station import Station


def create_app(station: Station, *, token: str | None, most_bytes: int, queue: int) -> FastAPI:
    changes = Changes()
    app = FastAPI(
        title="Partsight",
        version=version("partsight"),
        lifespan=lambda _: changes.following(station),
        docs_url=None,  # FastAPI's own pages of documentation load scripts from the internet
        redoc_url=None,
    )
    app.add_middleware(admitting_first, token=token)

    async def admitted(request: Request) -> None:
        admit(request, token)

    guards = [Depends(admitted), Depends(refuse_repeats)]
    guards += [Depends(HTTPBearer(auto_error=False))] if token else []  # which tells openapi.json of it
    for routes in (
        judging_routes(station, most_bytes, queue),
        live_routes(station, changes),
        history_routes(station),
    ):
        app.include_router(routes, dependencies=guards)

    states = {200: "It can judge and record.", 503: "It cannot judge, or cannot record."}

    @app.get("/health", responses={status: {"description": text} for status, text in states.items()})
    async def health(request: Request, _: Nothing) -> Response:
        """Whether the station can judge and record. It needs no token, but its reasons do."""
        health = station.health()
        rules = station.jobs.current.inspector is not None
        answer: dict[str, object] = {"status": "ok" if health.ok else "fault", "rules": rules}
        if is_admitted(request, token):
            reasons = {"problems": health.problems, "warnings": health.warnings}
            answer |= {kind: texts for kind, texts in reasons.items() if texts}
        return Json(answer, 200 if health.ok else 503)

    @app.exception_handler(Refusal)
    async def refused(_: Request, refusal: Refusal) -> Response:
        return Json({"error": refusal.detail}, refusal.status_code, refusal.headers)

    @app.exception_handler(RequestValidationError)
    async def wrong_parameter(_: Request, error: RequestValidationError) -> Response:
        return Json({"error": " ".join(map(describe, error.errors()))}, 422)

    @app.exception_handler(PartsightError)
    async def failed(_: Request, error: PartsightError) -> Response:
        return Json({"error": str(error)}, 422 if isinstance(error, UnknownJob) else 500)

    add_pages(app)
    return app
