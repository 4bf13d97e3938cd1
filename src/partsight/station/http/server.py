"""Running the HTTP service beside the rest of a station."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from partsight.errors import PartsightError
from partsight.station.http.access import require_token_for
from partsight.station.http.app import create_app
from partsight.station.links.loop import address_of
from partsight.station.station import Station

HEADERS = [("X-Content-Type-Options", "nosniff")]
GRACE = 10  # seconds that requests in progress get when the station stops


@contextmanager
def serving(
    station: Station, *, host: str, port: int, token: str | None, most_bytes: int, queue: int
) -> Iterator[str]:
    """Serve from a thread of its own while the block runs. It is given the screen's address."""
    require_token_for(host, token)
    app = create_app(station, token=token, most_bytes=most_bytes, queue=queue)
    server = uvicorn.Server(
        uvicorn.Config(
            app, log_level="warning", proxy_headers=False, headers=HEADERS, timeout_graceful_shutdown=GRACE
        )
    )

    def run() -> None:
        # Windows' default loop can lose its listener to one client's reset (CPython issue 93821).
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(server.serve([listener]))

    with listen(host, port) as listener:
        address = address_of("http", host, listener.getsockname()[1]) + "/"
        thread = threading.Thread(target=run, name="http", daemon=True)
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise PartsightError(
            f"Cannot listen on {host}, port {port} ({error.strerror}). Try another port or host."
        ) from error
    # Connections inherit it. Without it, a body waits some 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
