"""A real server on loopback."""

from contextlib import ExitStack

import httpx
import pytest

from partsight.station.http.server import serving
from partsight.station.running import open_station
from partsight.station.settings import Settings
from tests.station.lines import BOLTED, TWO_JOBS


@pytest.fixture
def serve(workplace):
    """Starts a station and gives a client of it, with its `station` and a way to `stop` the server."""
    with ExitStack() as stack:

        def start(model="m", rules="rules.toml", *, token=None, queue=32, port=0, two_jobs=False):
            (workplace / "station.toml").write_text(f"history = 'history'\n{TWO_JOBS}")
            (workplace / "bolted.toml").write_text(BOLTED)
            log = workplace / "log.jsonl" if rules else None
            running = stack.enter_context(ExitStack())
            settings = "station.toml" if two_jobs else Settings.for_model(model, rules, log=log)
            station = running.enter_context(open_station(settings))
            address = running.enter_context(
                serving(station, host="127.0.0.1", port=port, token=token, most_bytes=10_000, queue=queue)
            )
            client = stack.enter_context(httpx.Client(base_url=address, trust_env=False, timeout=30))
            client.station, client.stop = station, running.close
            return client

        yield start
