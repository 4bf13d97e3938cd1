"""A camera that films: a USB camera by its number, or a stream by its address."""

import threading

from partsight.sources.feed import LIVE, shown
from partsight.sources.frame import Origin, ReadError
from partsight.sources.live import read_live
from partsight.station.cameras import Camera, CameraLost, Frames
from partsight.station.settings import Settings


class StreamCamera(Camera):
    is_free_running = True

    def __init__(self, address: str, settings: Settings, size: tuple[int, int] | None) -> None:
        self.address, self.size = address, size
        self.delay, self.timeout = settings.stream_delay, settings.timeout

    def frames(self, stop: threading.Event) -> Frames:
        address = int(self.address) if self.address.isdecimal() else self.address
        origin = Origin(shown(self.address), LIVE)
        for frame in read_live(address, origin, stop, size=self.size, patience=self.timeout):
            if isinstance(frame, ReadError) and not frame.frozen:
                raise CameraLost(frame.error)
            if frame.origin.seen is None:
                raise CameraLost(f"{origin.source} is a recording, not a camera. Use `partsight inspect`.")
            yield frame
