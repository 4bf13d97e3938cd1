"""Starting and stopping a whole station."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from partsight._utils.extras import require_extra
from partsight.errors import PartsightError
from partsight.pipelines.inspecting import verdict_log
from partsight.sources.feed import is_live
from partsight.sources.live import usual_size
from partsight.station.cameras import Camera
from partsight.station.cameras.folder import FolderCamera
from partsight.station.cameras.stream import StreamCamera
from partsight.station.handshake import Handshake
from partsight.station.history.writing import Recorder
from partsight.station.jobs import Jobs
from partsight.station.line import Line
from partsight.station.links.loop import in_background
from partsight.station.settings import GENICAM, Settings, read_settings
from partsight.station.station import Station

logger = logging.getLogger(__name__)
TICK_SECONDS = 0.02
EDIT_SECONDS = 0.5  # between checks of the jobs' files, and of the history
CONNECT_SECONDS = 2.0  # that the start waits for a camera
STOP_SECONDS = 5.0  # a camera's driver may never return


@contextmanager
def open_station(settings: Settings | str | os.PathLike[str]) -> Iterator[Station]:
    """Run a station with its source and links, from its settings or their file, until the block ends."""
    settings = settings if isinstance(settings, Settings) else read_settings(settings)
    _require_extras(settings)
    folder, jobs = watched_folder(settings), Jobs(settings)
    if settings.log and not jobs.current.inspector:
        raise PartsightError("--log records verdicts, which need --rules. Give both.")
    with ExitStack() as stack:
        log = stack.enter_context(verdict_log(settings.log, lambda: _value_names(jobs)))
        place = settings.history or Path(stack.enter_context(TemporaryDirectory(prefix="partsight-")))
        history = Recorder(place, 1e9 * settings.history_gb, forgets=not settings.history)
        stack.enter_context(closing(history))
        station = Station(settings, jobs, history, log)
        camera = FolderCamera(folder, station) if folder else _live_camera(settings, jobs)
        handshake = Handshake(station, camera) if camera and settings.is_triggered else None
        _start_links(stack, station, handshake)
        if handshake:
            stack.callback(handshake.give_up, "The station was stopped before the frame came.")
            stack.enter_context(_repeating(handshake.tick, TICK_SECONDS))
        stack.enter_context(_repeating(station.check_history, EDIT_SECONDS))
        stack.enter_context(_repeating(jobs.take_up_edits, EDIT_SECONDS))
        if camera:
            line = Line(station, camera, handshake)
            stack.enter_context(in_thread(line.run))
            line.has_tried.wait(CONNECT_SECONDS)
        yield station


@contextmanager
def in_thread(run: Callable[[threading.Event], None]) -> Iterator[None]:
    """`run` is given the event that tells it to stop."""
    stop = threading.Event()
    thread = threading.Thread(target=run, args=[stop], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(STOP_SECONDS)


@contextmanager
def _repeating(step: Callable[[], None], seconds: float) -> Iterator[None]:
    def run(stop: threading.Event) -> None:
        while not stop.wait(seconds):
            try:
                step()
            except Exception:  # a station that has silently lost a thread is worse than a noisy one
                logger.exception("The station met an error, and goes on.")

    with in_thread(run):
        yield


def _value_names(jobs: Jobs) -> list[str]:
    return [name for job in jobs if job.inspector for name in job.inspector.value_names]


def _require_extras(settings: Settings) -> None:
    for extra, package in {"modbus": "pymodbus", "mqtt": "paho", "opcua": "asyncua"}.items():
        if getattr(settings, extra):
            require_extra(extra, (package,), f"[{extra}]")
    if (settings.source or "").startswith(GENICAM):
        require_extra("genicam", ("harvesters",), "A GenICam camera")


def watched_folder(settings: Settings) -> Path | None:
    source = settings.source
    if not source or source.startswith(GENICAM) or is_live(source):
        return None
    folder = (settings.file.parent if settings.file else Path.cwd()) / Path(source).expanduser()
    if not folder.is_dir():
        raise PartsightError(
            f"The source {folder} is not a folder. Make it, or give a camera's number, a stream's URL or "
            "genicam:SERIAL."
        )
    if settings.history and settings.history.resolve().is_relative_to(folder.resolve()):
        raise PartsightError(f"The history's pictures would be taken for pieces in {folder}. Put it outside.")
    return folder


def _live_camera(settings: Settings, jobs: Jobs) -> Camera | None:
    if not settings.source:
        return None
    if settings.source.startswith(GENICAM):
        from partsight.station.cameras.genicam import GenICamCamera

        return GenICamCamera(settings.source.removeprefix(GENICAM), settings)
    return StreamCamera(settings.source, settings, usual_size(jobs.current.detector.card))


def _start_links(stack: ExitStack, station: Station, handshake: Handshake | None) -> None:
    settings, links = station.settings, {}
    if settings.mqtt:  # first, so that it hears every answer
        from partsight.station.links.mqtt import mqtt_client

        links["mqtt"] = mqtt_client(station, handshake, settings.mqtt)
    if settings.opcua and handshake:
        from partsight.station.links.opcua import opcua_server

        links["opcua"] = in_background(opcua_server(handshake, settings.opcua))
    if settings.modbus and handshake:
        from partsight.station.links.modbus import modbus_server

        links["modbus"] = in_background(modbus_server(handshake, settings.modbus))
    station.addresses |= {name: stack.enter_context(link) for name, link in links.items()}
