"""The routes for the present: the current piece and the current job."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from partsight.station.http.answers import Json, answers
from partsight.station.http.parameters import JobChoice, Nothing, Wait
from partsight.station.jobs import Job
from partsight.station.station import Station

LONGEST_WAIT = 1  # second. A screen takes a longer silence for a lost station.


class Changes:
    """Wakes the requests that wait for the station to change."""

    def __init__(self) -> None:
        self._advance()

    def _advance(self) -> None:
        # Not a count, which a restarted station would repeat.
        self.version, self._event = secrets.token_hex(8), asyncio.Event()

    def _announce(self) -> None:
        self._event.set()
        self._advance()

    @asynccontextmanager
    async def following(self, station: Station) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def changed() -> None:
            loop.call_soon_threadsafe(self._announce)

        with station.subscribe(changed):
            yield

    async def wait(self, after: str | None) -> None:
        if after == self.version:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._event.wait(), LONGEST_WAIT)


def live_routes(station: Station, changes: Changes) -> APIRouter:
    routes = APIRouter()

    @routes.get("/live", responses=answers(dict[str, Any]))
    async def live(asked: Annotated[Wait, Query()]) -> Response:
        """The current `piece` of any source and its `age` in seconds, the jobs, and what is wrong.

        With any `problems`, or while `busy` with the next piece, `piece` is not current.
        """
        await changes.wait(asked.after)
        piece = station.current
        health = station.health()  # second, so that it is never older than the piece
        return Json(
            {
                "version": changes.version,
                "piece": piece,
                "age": _age(piece["inspected_at"]) if piece else None,
                "busy": health.busy,
                "problems": health.problems,
                "warnings": health.warnings,
                "job": _described(station.jobs.current),
                "jobs": [_described(job) for job in station.jobs],
            }
        )

    @routes.put("/job", responses=answers(dict[str, Any], {422: "There is no such job."}))
    def choose_job(body: JobChoice, _: Nothing) -> Response:
        """Change the current job, which judges each piece that names none."""
        return Json(_described(station.jobs.select(body.job)))

    return routes


def _age(time: str) -> float:
    return abs(datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()  # a clock can be set back


def _described(job: Job) -> dict[str, Any]:
    return {"number": job.number, "name": job.name, "rules": job.inspector is not None}
