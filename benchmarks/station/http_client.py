"""How much longer one kept-alive HTTP client waits than `inspect` in Python.

python -m benchmarks.station.http_client MODEL FOLDER [--requests 300]
"""

import time
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import partsight
from benchmarks.common.markdown import header, row
from benchmarks.common.rule_files import forbid_all
from benchmarks.common.script import parser_for, workplace
from benchmarks.common.stopwatch import milliseconds
from benchmarks.station.served import ask, served
from partsight.images import find_images


def client(model: Path, rules: Path, folder: Path, requests: int) -> None:
    """The two take turns, so that both meet the same machine."""
    inspector, times = partsight.load_inspector(model, rules), []
    with served(model, "--rules", rules) as (_, port):
        connection = HTTPConnection("127.0.0.1", port)
        for file in islice(cycle(find_images(folder)), requests + 10):
            alone = milliseconds(inspector.inspect, file)
            time.sleep(0.05)  # for the other's threads to stop spinning
            times.append((alone, milliseconds(ask, connection, "/inspect", file.read_bytes())))
            time.sleep(0.05)
    alone, over_http = np.percentile(times[10:], [50, 99], axis=0).T
    header("ms", "Median", "99th percentile")
    row("`inspect`", *alone)
    row("A kept-alive client", *over_http)
    row("More", *(over_http - alone))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--requests", type=int, default=300)
    options = parser.parse_args()
    with workplace() as scratch:
        client(options.model, forbid_all(options.model, scratch), options.folder, options.requests)


if __name__ == "__main__":
    main()
