"""`partsight serve`."""

import socket
from pathlib import Path
from typing import Annotated

from typer import Option

from partsight._utils.extras import require_serving
from partsight.cli.display.console import err
from partsight.cli.inspect import say_what_is_not_ruled
from partsight.cli.options import Model
from partsight.errors import PartsightError
from partsight.outputs.result_files import recording


def serve(
    model: Model,
    rules: Annotated[
        Path | None, Option(metavar="FILE", help="The rules; without them there are only boxes.")
    ] = None,
    port: Annotated[int, Option(metavar="P", min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option("--token", metavar="TEXT", envvar="PARTSIGHT_TOKEN", help="What clients must send."),
    ] = None,
    log: Annotated[
        Path | None, Option(metavar="FILE", help="Add every verdict to this JSON Lines or .csv file.")
    ] = None,
    max_upload_mb: Annotated[
        float, Option(metavar="MB", min=0.001, max=2000, help="The largest upload.")
    ] = 64,
    queue: Annotated[
        int, Option(metavar="N", min=1, help="Photographs that may be waiting or in work.")
    ] = 32,
) -> None:
    """Serve detections and verdicts over HTTP, with a page for the operator."""
    require_serving()
    import uvicorn

    from partsight.inspection.inspector import load_inspector
    from partsight.runtime.detector import load
    from partsight.station.http.access import require_token_for
    from partsight.station.http.server import create_app
    from partsight.station.station import Station

    require_token_for(host, token)
    if log and not rules:
        raise PartsightError("--log records verdicts, which need --rules. Give both.")
    inspector = load_inspector(model, rules) if rules else None
    detector = inspector.detector if inspector else load(model)
    if inspector:
        say_what_is_not_ruled(inspector)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise PartsightError(
            f"Cannot listen on {host} ({error.strerror}). Try another --port or --host."
        ) from error
    with listener, recording(log, "log", as_csv=bool(log and log.suffix.lower() == ".csv")) as write:
        station = Station(detector, inspector, write)
        app = create_app(station, token=token, most_bytes=int(max_upload_mb * 1e6), queue=queue)
        address = f"[{host}]" if ":" in host else host
        err.print(f"Serving on http://{address}:{listener.getsockname()[1]}/ until Ctrl-C.")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", proxy_headers=False)).run([listener])
