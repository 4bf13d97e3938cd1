"""The routes that look back at the history, and mark its pieces."""

from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.responses import StreamingResponse

from partsight.station.history import Piece
from partsight.station.history.export import csv_lines
from partsight.station.http.answers import NO_STORE, Json, Verdict, answers
from partsight.station.http.parameters import Filter, Marking, Nothing, Period, Search, View
from partsight.station.http.pictures import Pictures
from partsight.station.station import Station

RECENT = 20
MISSING = {404: "There is no such piece."}

PieceNumber = Annotated[int, Path(ge=0, lt=2**63, description="The `piece` of its record.")]


def history_routes(station: Station) -> APIRouter:
    routes, history, pictures = APIRouter(), station.history, Pictures(station)

    @routes.get("/recent", responses=answers(dict[str, Any]))
    def recent(_: Nothing) -> Response:
        """The whole history's count of each verdict and yield in percent, and the latest pieces in brief."""
        whole = history.statistics(steps=1)
        keys = "image", "verdict", "reasons", "inspected_at"
        latest = [{key: piece.get(key) for key in keys} for piece in history.search(limit=RECENT)]
        return Json({"counts": whole["counts"], "yield": whole["yield"], "recent": latest})

    @routes.get("/pieces", responses=answers(list[Verdict]))
    def search(asked: Annotated[Search, Query()]) -> Response:
        """The pieces that match, newest first."""
        return Json(history.search(**asked.model_dump()))

    @routes.get("/pieces.csv", responses=answers("text/csv"), response_class=Response)
    def export(asked: Annotated[Filter, Query()]) -> Response:
        """All the pieces that match, oldest first, for a spreadsheet."""
        headers = NO_STORE | {"Content-Disposition": 'attachment; filename="pieces.csv"'}
        lines = csv_lines(history, **asked.model_dump())
        # In batches, since each chunk costs a journey to a worker thread and back.
        chunks = iter(lambda: b"".join(islice(lines, 1000)), b"")
        return StreamingResponse(chunks, 200, headers, "text/csv")

    @routes.get("/pieces/{piece}", responses=answers(Verdict, MISSING))
    def record(piece: PieceNumber, _: Nothing) -> Response:
        """One piece's record."""
        return _found(history.get(piece), piece)

    no_picture = answers("image/jpeg", {404: "No picture of it is kept."})

    @routes.get("/pieces/{piece}/picture", responses=no_picture, response_class=Response)
    async def picture(piece: PieceNumber, asked: Annotated[View, Query()]) -> Response:
        """One piece's photograph, with what was found in it."""
        return Response(await pictures.jpeg(piece, asked.boxes, asked.side), 200, NO_STORE, "image/jpeg")

    @routes.put("/pieces/{piece}/mark", responses=answers(Verdict, MISSING))
    def mark(piece: PieceNumber, body: Marking, _: Nothing) -> Response:
        """Say what a piece really was. Its verdict stays as it was given."""
        return _found(station.mark(piece, body.mark), piece)

    @routes.get("/statistics", responses=answers(dict[str, Any]))
    def statistics(asked: Annotated[Period, Query()]) -> Response:
        """The counts, yield, causes and scores of a period, which by default is this shift."""
        if asked.shift and (asked.since or asked.until):
            raise HTTPException(422, "Give either shift, or since and until.")
        since, until = asked.since, asked.until
        if not (since or until):
            since, until = station.shift(asked.shift and asked.shift.astimezone())
        span = {"since": since and since.isoformat(), "until": until and until.isoformat()}
        return Json({**span, **history.statistics(since, until, job=asked.job, steps=asked.steps)})

    return routes


def _found(piece: Piece | None, number: int) -> Response:
    if piece is None:
        raise HTTPException(404, f"The history has no piece {number}.")
    return Json(piece)
