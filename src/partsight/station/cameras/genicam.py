"""GigE Vision and USB3 Vision cameras, through harvesters and the maker's GenTL producer."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from genicam import genapi, gentl
from harvesters.core import Harvester

from partsight.errors import PartsightError
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.sources.freeze import FreezeCheck
from partsight.station.cameras import Camera, CameraLost, Frames
from partsight.station.settings import GENICAM, Settings

PRODUCERS = "GENICAM_GENTL64_PATH"  # which makers' installers set
POLL_SECONDS = 0.001
PROBE_SECONDS = 1.0
FORMAT = re.compile(r"(Mono|Bayer(?:RG|GR|GB|BG)|RGBa?|BGRa?)(8|10|12|14|16)(?:p|Packed)?")
# GenICam names a pattern by its first row, and OpenCV's short names by the second: these are the long ones.
TO_RGB = {
    "Mono": cv2.COLOR_GRAY2RGB,
    "BayerRG": cv2.COLOR_BayerRGGB2RGB,
    "BayerGR": cv2.COLOR_BayerGRBG2RGB,
    "BayerGB": cv2.COLOR_BayerGBRG2RGB,
    "BayerBG": cv2.COLOR_BayerBGGR2RGB,
    "RGBa": cv2.COLOR_RGBA2RGB,
    "BGRa": cv2.COLOR_BGRA2RGB,
    "BGR": cv2.COLOR_BGR2RGB,
}


def to_rgb(values: np.ndarray, format: str, width: int, height: int) -> np.ndarray:
    """A new 8-bit picture from a frame's unpacked values: the top 8 bits, as for a deep image file."""
    if not (match := FORMAT.fullmatch(format)):
        raise CameraLost(f"The pixel format {format} is not supported. Set a Mono, Bayer, RGB or BGR one.")
    kind, bits = match[1], int(match[2])
    channels = len(kind) if kind.startswith(("RGB", "BGR")) else 1
    pixels = values.reshape(height, -1)[:, : width * channels].reshape(height, width, channels)
    pixels = cv2.cvtColor(pixels, TO_RGB[kind]) if kind in TO_RGB else pixels.copy()
    return pixels if bits == 8 else np.right_shift(pixels, bits - 8).astype(np.uint8)


def frames_lost(last: int | None, number: int) -> int:
    """Between two frame numbers. GigE Vision's go from 65535 to 1."""
    return 0 if last is None else max(0, number - last - 1 + (65535 if number < last <= 65535 else 0))


class GenICamCamera(Camera):
    def __init__(self, serial: str, settings: Settings) -> None:
        self.serial, self.features, self.timeout = serial, settings.genicam.features, settings.timeout
        triggered = settings.is_triggered
        self.trigger = settings.genicam.trigger or ("Software" if triggered else "Off")
        if self.trigger == "Software" and not triggered:
            raise PartsightError('[genicam] trigger = "Software" needs a link to be triggered over.')
        self.is_free_running = self.trigger == "Off"
        self.is_fired_by_the_line = self.trigger not in ("Off", "Software")
        self.delay = settings.stream_delay if self.is_free_running else 0
        self.producers = _producers(settings.genicam.producer)
        self._asked, self._abandoned = threading.Event(), threading.Event()

    def fire(self) -> None:
        if self.trigger == "Software":
            self._asked.set()

    def abandon(self) -> None:
        """A new connection has empty buffers and new numbers, so the missing frame can never turn up."""
        self._abandoned.set()

    def frames(self, stop: threading.Event) -> Frames:
        try:
            with ExitStack() as stack:
                camera = self._open(stack)
                self._asked.clear()
                self._abandoned.clear()
                yield None
                yield from self._acquire(camera, stop)
        except (gentl.GenericException, genapi.GenericException) as error:
            raise CameraLost(f"Camera {self.serial} does not answer ({error}). Check its cable.") from error

    def _open(self, stack: ExitStack) -> Any:
        harvester = stack.enter_context(Harvester())
        for producer in self.producers:
            harvester.add_file(str(producer))
        harvester.update()
        serials = [device.serial_number for device in harvester.device_info_list]
        if self.serial not in serials:
            found = ", ".join(dict.fromkeys(serials)) or "none"
            raise CameraLost(f"Camera {self.serial} is not there. The cameras that were found: {found}.")
        camera = stack.enter_context(harvester.create(serials.index(self.serial)))
        nodes = camera.remote_device.node_map
        features: dict[str, Any] = {"AcquisitionMode": "Continuous", **self.features}
        if "FrameStart" in getattr(getattr(nodes, "TriggerSelector", None), "symbolics", ()):
            features["TriggerSelector"] = "FrameStart"
        if not self.is_free_running:
            features |= {"TriggerMode": "On", "TriggerSource": self.trigger}
        elif hasattr(nodes, "TriggerMode"):
            features["TriggerMode"] = "Off"
        for name, value in features.items():
            try:
                getattr(nodes, name).value = value
            except (genapi.GenericException, AttributeError, TypeError, ValueError) as error:
                raise CameraLost(f"Camera {self.serial} refuses {name} = {value!r} ({error}).") from error
        camera.start()
        return camera

    def _acquire(self, camera: Any, stop: threading.Event) -> Iterator[Frame | ReadError]:
        nodes, name = camera.remote_device.node_map, f"{GENICAM}{self.serial}"
        freeze = FreezeCheck(self.timeout if self.is_free_running else 0)
        last, heard = None, time.monotonic()
        empty = heard  # when the buffers last were, so that a frame in them came later
        while not stop.is_set():
            if self._abandoned.is_set():
                raise CameraLost(f"Camera {self.serial} gave no frame for a trigger.")
            if self._asked.is_set():
                self._asked.clear()
                empty = time.monotonic()
                nodes.TriggerSoftware.execute()
            asked = time.monotonic()
            if (buffer := _waiting(camera)) is None:
                empty = asked
                if self.is_free_running and asked - heard > self.timeout:
                    raise CameraLost(f"Camera {self.serial} has sent no frame for {self.timeout:g} s.")
                if not self.is_free_running and asked - heard > PROBE_SECONDS:
                    nodes.Width.get_value(False, True)  # past the cache: an unplugged camera raises
                    heard = asked
                self._asked.wait(POLL_SECONDS)
                continue
            if self.is_free_running:
                buffer, empty = _newest(camera, buffer), asked
            with buffer:
                image, number = buffer.payload.components[0], buffer.module.frame_id
                rgb = to_rgb(image.data, image.data_format, image.width, image.height)
            lost, last, heard = frames_lost(last, number), number, time.monotonic()
            origin = Origin(name, name, frame=number, dropped=lost, seen=empty)
            if lost and not self.is_free_running:
                reason = f"The camera's frame before number {number} was lost, so this may be another piece."
                yield ReadError(origin, reason)
            else:
                yield freeze.check(Frame(origin, rgb))


def _waiting(camera: Any) -> Any:
    """A frame, if one is there. Waiting inside the library would hold Python's lock, and so every link."""
    return camera.try_fetch(timeout=0.1) if camera.data_streams[0].num_awaiting_delivery else None


def _newest(camera: Any, buffer: Any) -> Any:
    for _ in range(camera.num_buffers):
        if (newer := _waiting(camera)) is None:
            break
        buffer.queue()
        buffer = newer
    return buffer


def _producers(given: Path | None) -> list[Path]:
    folders = filter(None, os.environ.get(PRODUCERS, "").split(os.pathsep))
    found = [given] if given else [file for folder in folders for file in sorted(Path(folder).glob("*.cti"))]
    if not found or not found[0].is_file():
        raise PartsightError(
            f"{given or PRODUCERS} has no GenTL producer. Install the camera maker's, and name its .cti file "
            "as producer under [genicam]."
        )
    return found
