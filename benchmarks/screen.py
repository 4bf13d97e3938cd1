"""How long HTTP clients and the operator's screen wait, on loopback. Needs Linux.

    python benchmarks/screen.py client MODEL FOLDER [--requests 300]
    python benchmarks/screen.py history [--pieces 1000000] [--keep FOLDER]

`history` needs Chromium, and runs the tests' tiny model.
"""

import argparse
import shutil
import time
from collections.abc import Callable
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from commands import row, workplace, write_rules
from playwright.sync_api import sync_playwright
from serving import served
from station import fill_history  # which also makes the tests importable

import partsight
from partsight.images import find_images, save_image
from partsight.station.history.schema import DATABASE
from tests.inspection.pieces import GOOD, RULES
from tests.runtime.fake_model import write_fake_model
from tests.station.lines import BOLTED, TWO_JOBS

TRIES = 5


def milliseconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - began)


def ask(connection: HTTPConnection, path: str, body: bytes | None = None) -> None:
    connection.request("POST" if body else "GET", path, body)
    answer = connection.getresponse()
    text = answer.read()
    assert answer.status == 200, text


def client(model: Path, folder: Path, requests: int) -> None:
    """The two take turns, so that both meet the same machine."""
    rules, times = write_rules(model), []
    inspector = partsight.load_inspector(model, rules)
    with served(model, "--rules", rules) as (_, port):
        connection = HTTPConnection("127.0.0.1", port)
        for file in islice(cycle(find_images(folder)), requests + 10):
            alone = milliseconds(inspector.inspect, file)
            time.sleep(0.05)  # for the other's threads to stop spinning
            times.append((alone, milliseconds(ask, connection, "/inspect", file.read_bytes())))
            time.sleep(0.05)
    alone, over_http = np.percentile(times[10:], [50, 99], axis=0).T
    row("ms", "median", "99th percentile")
    row("`inspect`", *alone)
    row("A kept-alive client", *over_http)
    row("More", *(over_http - alone))


def history(pieces: int, keep: Path | None) -> None:
    with workplace(keep and keep.absolute()) as folder, chdir(folder):
        if not Path("history", DATABASE).exists():
            fill_history(Path("history"), pieces)
            write_fake_model(Path("m"))
        for name, text in ("rules.toml", RULES), ("bolted.toml", BOLTED):
            Path(name).write_text(text)
        Path("station.toml").write_text(f"history = 'history'\n{TWO_JOBS}")
        save_image(Path("good.png"), GOOD)
        month = f"{datetime.now(UTC) - timedelta(days=30):%Y-%m-%dT%H:%MZ}"
        with served("station.toml") as (_, port):
            connection = HTTPConnection("127.0.0.1", port)
            row(f"With {pieces:,} pieces", f"Slowest of {TRIES}, ms")
            paths = "/live", "/pieces", "/pieces?name=SN-X", "/statistics", f"/statistics?since={month}"
            for path in paths:
                row(f"`GET {path}`", max(milliseconds(ask, connection, path) for _ in range(TRIES)))
            in_the_browser(port, Path("good.png").read_bytes())


def in_the_browser(port: int, photograph: bytes) -> None:
    """From an action to its result in the page."""
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()

        def shows(selector: str, text: str) -> None:
            page.wait_for_function(
                "([at, text]) => document.querySelector(at)?.textContent.includes(text)", arg=[selector, text]
            )

        def load(_: int) -> None:
            page.goto(f"http://127.0.0.1:{port}/", wait_until="commit")
            shows("#recent", ":")

        def piece(turn: int) -> None:
            ask(HTTPConnection("127.0.0.1", port), f"/inspect?name=new-{turn}", photograph)
            shows("#piece", f"new-{turn}")

        def search(turn: int) -> None:
            page.evaluate(
                "(name) => { search.elements.name.value = name; search.requestSubmit(); }", f"SN-{turn:08}"
            )
            shows("#results", f"SN-{turn:08}")

        page.goto(f"http://127.0.0.1:{port}/health")  # which starts the browser's processes
        row("The very first opening, once", milliseconds(load, 0))
        actions = {"Opening the screen": load, "A piece, to the banner": piece, "Finding the oldest": search}
        for title, action in actions.items():
            row(title, max(milliseconds(action, turn) for turn in range(TRIES)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("client", "history"))
    parser.add_argument("given", nargs="*", type=Path)
    parser.add_argument("--requests", type=int, default=300)
    parser.add_argument("--pieces", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="A folder for the filled history, to use it again.")
    options = parser.parse_args()
    if options.what == "client":
        client(*options.given, options.requests)
    else:
        history(options.pieces, options.keep)


if __name__ == "__main__":
    main()
