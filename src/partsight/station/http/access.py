"""Who may use the server."""

import secrets
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from partsight.errors import PartsightError
from partsight.station.http.answers import Json
from partsight.station.settings import is_loopback

LEAST_TOKEN = 16


def require_token_for(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise PartsightError(
            f"The host {host!r} lets other machines in, so it needs a token. "
            f"Set PARTSIGHT_TOKEN to {LEAST_TOKEN} or more random characters."
        )
    if token is not None and (len(token) < LEAST_TOKEN or not all("!" <= letter <= "~" for letter in token)):
        raise PartsightError(f"The token must have {LEAST_TOKEN} or more ASCII characters, and no spaces.")


def admit(request: Request, token: str | None) -> None:
    if token:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode(), token.encode()):
            raise HTTPException(
                401, "Send the token, as Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
            )
        return
    # Without a token, any page in this machine's browser could post here, or have its own name point here.
    host = request.headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local or request.headers.get("origin", f"http://{host}") != f"http://{host}":
        raise HTTPException(
            403, "Without a token, only programs on this machine and its own page are served."
        )


def admitting_first(app: ASGIApp, token: str | None) -> ASGIApp:
    """FastAPI reads a JSON body whole before it asks a route's guards, and a stranger's may have any size."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope.get("method") == "PUT":
                admit(Request(scope), token)
        except HTTPException as refusal:
            await Json({"error": refusal.detail}, refusal.status_code, refusal.headers)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guarded


def is_admitted(request: Request, token: str | None) -> bool:
    try:
        admit(request, token)
    except HTTPException:
        return False
    return True
