"""A line with no hardware: a camera that draws the demo's plates into a station's folder."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np

from partsight.data.synthetic import draw_piece
from partsight.errors import PartsightError
from partsight.images import save_image
from partsight.station.running import in_thread, watched_folder
from partsight.station.station import Station

FAULTY_SHARE, DARK_SHARE = 0.15, 0.02
FILES_KEPT = 20
PREFIX = "simulated-"
FILES = {
    "station.toml": """\
source = "camera/"    # where the simulated camera writes
history = "history/"
history_gb = 1

[[job]]
number = 1
name = "plate"
model = "../model/"
rules = "rules.toml"

# With these two lines, the camera waits for a PLC's trigger.
# [modbus]
# port = 5020
""",
    "rules.toml": """\
# Edit and save this while the station runs, and the next pieces are judged by it.

[[rule]]
name = "screws the right way round"
label = "bolt"
max = 0

[[rule]]
name = "a nut is fitted"
label = "nut"
min = 1
""",
}


def write_demo_station(demo: str | os.PathLike[str]) -> Path:
    """Put a station beside the demo's model, and return its station.toml. Files that are there stay."""
    folder = Path(demo, "station")
    (folder / "camera").mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        if not (folder / name).exists():
            (folder / name).write_text(text, encoding="utf-8")
    return folder / "station.toml"


def draw_plate(rng: np.random.Generator) -> np.ndarray:
    """Most are good. Some have a screw the wrong way round or no nut, and now and then the lamp fails."""
    luck = rng.random()
    without = [("bolt", "nut"), (), ()][rng.integers(3)] if luck < FAULTY_SHARE else ("bolt",)
    rgb = draw_piece((int(rng.integers(2**32)), 0, 0), without=without).rgb
    return rgb // 30 if luck > 1 - DARK_SHARE else rgb


@contextmanager
def simulated_line(station: Station, *, seconds: float = 2, seed: int | None = None) -> Iterator[None]:
    """A plate comes every `seconds`, or for each trigger if the station has a link."""
    if (folder := watched_folder(station.settings)) is None:
        raise PartsightError('The simulated camera writes files. Set source = "camera/".')
    rng, triggered = np.random.default_rng(seed), threading.Event()

    def run(stop: threading.Event) -> None:
        written = deque(sorted(folder.glob(f"{PREFIX}*.jpg")))
        while not stop.is_set():
            rgb = draw_plate(rng)
            while station.settings.is_triggered and not (triggered.wait(0.1) or stop.is_set()):
                pass
            if stop.is_set():
                return
            triggered.clear()
            written.append(folder / f"{PREFIX}{datetime.now():%Y%m%d-%H%M%S-%f}.jpg")
            save_image(written[-1], rgb)
            while len(written) > FILES_KEPT:
                written.popleft().unlink(missing_ok=True)
            stop.wait(0 if station.settings.is_triggered else seconds)

    station.on_trigger.append(triggered.set)
    try:
        with in_thread(run):
            yield
    finally:
        station.on_trigger.remove(triggered.set)
