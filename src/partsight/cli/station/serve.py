"""`partsight serve` and `partsight simulate`."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from partsight._utils.extras import require_serving
from partsight._utils.signals import catching_interrupt
from partsight.cli.demo import demo
from partsight.cli.display.console import err, quoted
from partsight.cli.options import Calibration, Reference
from partsight.errors import PartsightError

if TYPE_CHECKING:
    from partsight.station.settings import Settings
    from partsight.station.station import Station

Port = Annotated[
    int | None, Option(metavar="P", min=0, max=65535, help="8000 if not given; 0 takes a free one.")
]
Host = Annotated[str | None, Option(metavar="ADDRESS", help="Any but loopback, the default, needs a token.")]
Token = Annotated[
    str | None, Option("--token", metavar="TEXT", envvar="PARTSIGHT_TOKEN", help="What clients must send.")
]


def serve(
    station: Annotated[
        Path, Argument(metavar="STATION|MODEL", help="A station.toml, or a model's folder for uploads alone.")
    ],
    rules: Annotated[
        Path | None, Option(metavar="FILE", help="With MODEL: the rules; without them, no defect is allowed.")
    ] = None,
    reference: Reference = None,
    calibration: Calibration = None,
    history: Annotated[
        Path | None, Option(metavar="DIR", help="With MODEL: keep verdicts and pictures here for good.")
    ] = None,
    port: Port = None,
    host: Host = None,
    token: Token = None,
    log: Annotated[
        Path | None, Option(metavar="FILE", help="Add every verdict to this JSON Lines or .csv file.")
    ] = None,
    max_upload_mb: Annotated[
        float | None, Option(metavar="MB", min=0.001, max=2000, help="The largest upload; 64 if not given.")
    ] = None,
    queue: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Uploads that may be waiting or in progress; 32 if not given."),
    ] = None,
) -> None:
    """Run a station: cameras, PLCs and uploads in, recorded verdicts out, and a screen for the operator."""
    require_serving()
    from partsight.station.settings import Settings, read_settings

    files: dict[str, Any] = {
        "rules": rules,
        "reference": reference,
        "calibration": calibration,
        "history": history,
    }
    if station.is_dir() or not (station.exists() or station.suffix.lower() == ".toml"):
        settings = Settings.for_model(station, log=log, **files)
    elif given := [name for name, path in files.items() if path]:
        raise PartsightError(f"--{given[0]} goes with a model's folder. Put {given[0]} in {station} instead.")
    else:
        settings = read_settings(station).model_copy(update={"log": log} if log else {})
    _run(settings, token, {"host": host, "port": port, "max_upload_mb": max_upload_mb, "queue": queue})


def simulate(
    folder: Annotated[
        Path, Argument(metavar="DEMO", help="The demo's folder. If it is not there, the demo runs first.")
    ] = Path("partsight-demo"),
    seconds: Annotated[float, Option(metavar="S", min=0.05, help="From one plate to the next.")] = 2,
    port: Port = None,
    host: Host = None,
    token: Token = None,
) -> None:
    """Run the demo's model as a live station, on a simulated line."""
    require_serving()
    from partsight.station.settings import read_settings
    from partsight.station.simulation import simulated_line, write_demo_station

    if not (folder / "model").is_dir():
        demo(folder)
    file = write_demo_station(folder)
    err.print(
        f"The plates are synthetic. With a real camera, this station is: partsight serve {quoted(file)}"
    )
    http = {"host": host, "port": port}
    _run(read_settings(file), token, http, lambda station: simulated_line(station, seconds=seconds))


def _run(
    settings: "Settings",
    token: str | None,
    options: dict[str, Any],
    beside: Callable[["Station"], AbstractContextManager[object]] = nullcontext,
) -> None:
    from partsight.station.http.access import require_token_for
    from partsight.station.http.server import serving
    from partsight.station.running import open_station

    http = settings.http.model_copy(
        update={key: value for key, value in options.items() if value is not None}
    )
    require_token_for(http.host, token)
    limits = {"most_bytes": int(http.max_upload_mb * 1e6), "queue": http.queue}
    with (
        _printing_events(),
        open_station(settings) as station,
        serving(station, host=http.host, port=http.port, token=token, **limits) as address,
        beside(station),
        catching_interrupt(also_termination=True) as stop,
    ):
        err.print(f"Serving on {address} until Ctrl-C.")
        for job in station.jobs:
            for sentence in job.inspector.in_words() if job.inspector else ():
                err.print(f"{job.name}: {sentence}")
        for link in station.addresses.values():
            err.print(f"Link: {link}")
        if station.jobs.current.inspector and not settings.history:
            err.print("Its history ends when it stops. Add --history DIR to keep it.")
        while not stop.is_set():  # `wait` takes a lock that the signal's handler needs
            time.sleep(0.1)


@contextmanager
def _printing_events() -> Iterator[None]:
    """Outages, refused edits and their ends, each with its time."""
    logger, handler = logging.getLogger("partsight.station"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
