"""How long the operator's screen waits on a long history, under the tests' tiny model. It needs Chromium.

python -m benchmarks.station.screen_waits [--pieces 1000000] [--keep DIR]
"""

import shutil
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for, workplace
from benchmarks.common.stopwatch import milliseconds
from benchmarks.station.made_up_history import fill_history
from benchmarks.station.served import ask, served
from partsight.images import save_image
from partsight.station.history.schema import DATABASE
from tests.inspection.pieces import GOOD, RULES
from tests.runtime.fake_model import write_fake_model
from tests.station.lines import BOLTED, TWO_JOBS

TRIES = 5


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
            header(f"With {pieces:,} pieces", f"Slowest of {TRIES}, ms")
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
    parser = parser_for(__doc__)
    parser.add_argument("--pieces", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="a folder for the filled history, to use it again")
    options = parser.parse_args()
    history(options.pieces, options.keep)


if __name__ == "__main__":
    main()
