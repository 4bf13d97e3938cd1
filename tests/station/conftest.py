from contextlib import ExitStack

import pytest

from partsight.station import line, running
from tests.station.lines import BOLTED, TWO_JOBS


@pytest.fixture
def start(workplace, monkeypatch):
    """Start a station with two jobs from lines of station.toml, after stopping the last one."""
    monkeypatch.setattr(running, "EDIT_SECONDS", 0.02)
    monkeypatch.setattr(running, "CONNECT_SECONDS", 30)  # so that a loaded machine starts ready too
    monkeypatch.setattr(line, "RECONNECT_SECONDS", 0.02)
    (workplace / "camera").mkdir()
    (workplace / "bolted.toml").write_text(BOLTED)
    with ExitStack() as stack:

        def start(text="", jobs=TWO_JOBS):
            stack.close()
            (workplace / "station.toml").write_text(f"{text}\n{jobs}")
            return stack.enter_context(running.open_station("station.toml"))

        start.stop = stack.close
        yield start
