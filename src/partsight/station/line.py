"""Keeping a camera connected, and passing its frames on."""

import threading
from contextlib import closing, suppress

from partsight.errors import PartsightError
from partsight.inspection.record import Cause
from partsight.sources.frame import Frame, ReadError
from partsight.station.cameras import Camera
from partsight.station.handshake import Handshake
from partsight.station.history import NotRecorded
from partsight.station.station import Station

RECONNECT_SECONDS = 0.5


class Line:
    """Without a handshake, every frame is a piece of the current job."""

    def __init__(self, station: Station, camera: Camera, handshake: Handshake | None) -> None:
        self.station, self.camera, self.handshake = station, camera, handshake
        self.has_tried = threading.Event()  # to connect, whatever came of it

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            reason = "The camera has stopped."
            try:
                with closing(self.camera.frames(stop)) as frames:
                    for frame in frames:
                        self._take(frame)
            except Exception as error:  # a driver can raise anything, and may work at the next try
                reason = str(error) if isinstance(error, PartsightError) else f"The camera failed: {error!r}"
            if not stop.is_set():
                self._lose(reason, Cause.NO_FRAME)
            stop.wait(RECONNECT_SECONDS)

    def _take(self, frame: Frame | ReadError | None) -> None:
        if isinstance(frame, ReadError) and frame.frozen and self.camera.is_free_running:
            self._lose(frame.error, Cause.FROZEN)
            return
        if not self.camera.is_connected:
            self.camera.is_connected = True
            self.station.monitor.report("camera", None)
            self.has_tried.set()
            self.station.announce()
        if frame and self.handshake:
            self.handshake.offer(frame)
        elif frame:
            with suppress(NotRecorded):  # the station's health says so
                self.station.judge(frame, self.station.jobs.current)

    def _lose(self, reason: str, cause: Cause) -> None:
        is_new = not self.station.monitor.has("camera")
        self.camera.is_connected = False
        self.station.monitor.report("camera", reason, cause)
        self.has_tried.set()
        if self.handshake:
            self.handshake.give_up(reason)
        elif is_new:  # one record for each outage
            with suppress(NotRecorded):
                self.station.refuse(reason, cause)
