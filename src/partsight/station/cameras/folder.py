"""A camera that writes its frames into a folder."""

import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from partsight.errors import PartsightError
from partsight.sources.frame import Origin
from partsight.sources.watch_folder import watch
from partsight.station.cameras import Camera, CameraLost, Frames
from partsight.station.history import NotRecorded
from partsight.station.station import Station


class FolderCamera(Camera):
    is_fired_by_the_line = True
    clock_step = 0.02  # files are stamped by the system's tick: up to 10 ms on Linux, and 16 on Windows

    def __init__(self, folder: Path, station: Station) -> None:
        self.folder, self.station = folder, station
        self._started, self._fatal = 0.0, station.history.recall("file in work")

    def frames(self, stop: threading.Event) -> Frames:
        if not self.folder.is_dir():
            raise CameraLost(f"The camera's folder {self.folder} is gone. Check the disk or the share.")
        self._started = time.time()
        yield None
        frames = watch(
            self.folder,
            lambda: self.station.jobs.current.bit_depth,
            stop,
            is_done=self._is_done,
            objection=self._objection,
        )
        try:
            for frame in frames:
                if stop.is_set() and not self.station.settings.is_triggered:
                    self.station.history.remember("file in work", None)
                    return  # it is judged at the next start
                yield replace(frame, origin=replace(frame.origin, source=frame.origin.name))
        except PartsightError as error:
            raise CameraLost(str(error)) from error

    def _is_old(self, origin: Origin) -> bool:
        return (origin.arrived or 0) < self._started - self.clock_step

    def _is_done(self, origin: Origin) -> bool:
        if self.station.settings.is_triggered:  # an old file answers no trigger
            return self._is_old(origin)
        return self.station.history.has_file(origin.name, origin.written_at or "")

    def _objection(self, origin: Origin) -> str | None:
        """One picture that exhausts the memory must not end the station at every start."""
        if (file := [origin.name, origin.written_at]) == self._fatal:
            return f"{origin.name}: the station stopped while judging this file, so it is not tried again."
        if self._is_old(origin):
            with suppress(NotRecorded):
                self.station.history.remember("file in work", file)
        return None
