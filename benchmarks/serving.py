"""Load the server on loopback, with one upload in ten broken, beside `detect` on a folder.

    python benchmarks/serving.py MODEL FOLDER [--seconds 60] [--clients 16] [--path /detect]

The clients share the server's cores. Needs Linux.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

from commands import partsight, resident_mb, row, write_rules


@contextmanager
def served(*arguments: object) -> Iterator[tuple[int, int]]:
    """The process and the port of `partsight serve`."""
    command = [sys.executable, "-m", "partsight", "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            ports = (re.search(r"Serving on http://[\d.]+:(\d+)", line) for line in server.stderr)
            yield server.pid, int(next(filter(None, ports))[1])
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--path", choices=("/inspect", "/detect"), default="/inspect")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found, log = Path(scratch) / "found.jsonl", Path(scratch) / "log.jsonl"
        whole = partsight("detect", options.model, options.folder, "--json", found).seconds
        wanted = [json.loads(line) for line in found.read_text().splitlines()]
        starting = partsight("detect", options.model, wanted[0]["image"]).seconds
        folder_rate = (len(wanted) - 1) / (whole - starting)

        with served(options.model, "--rules", write_rules(options.model), "--log", log) as (pid, port):
            started, turns, memory = time.monotonic(), count(), []
            with ThreadPoolExecutor(options.clients) as pool:
                clients = [
                    pool.submit(client, port, options.path, wanted, turns, started + options.seconds)
                    for _ in range(options.clients)
                ]
                for _ in range(6):
                    time.sleep(options.seconds / 6)
                    memory.append(resident_mb(pid))
            answers, seconds = (
                sum((each.result() for each in clients), Counter()),
                time.monotonic() - started,
            )
        rate = answers["right"] / seconds
        row("Answers", dict(answers))
        row("Lines in the log", len(log.read_bytes().splitlines()))
        row(
            "Whole images a second",
            rate,
            f"{100 * rate / folder_rate:.0f}% of {folder_rate:.1f} for a folder",
        )
        row("Resident MB", *memory)


def client(port: int, path: str, wanted: list[dict], turns: count, deadline: float) -> Counter:
    connection, answers = HTTPConnection("127.0.0.1", port, timeout=60), Counter()
    while time.monotonic() < deadline:
        turn = next(turns)
        image = wanted[turn % len(wanted)]
        content = Path(image["image"]).read_bytes()
        if broken := turn % 10 == 9:
            content = (b"", content[: len(content) // 2], content[::-1])[turn // 10 % 3]
        connection.request("POST", path, content)
        response = connection.getresponse()
        answer, judging = json.load(response), path == "/inspect"
        if broken:
            refused = answer.get("verdict") == "uninspected" if judging else response.status == 422
            answers["broken, refused" if refused else "WRONG"] += 1
        else:
            verdicts = ("fail" if image["detections"] else "pass", "uninspected") if judging else (None,)
            right = answer.get("detections") == image["detections"] and answer.get("verdict") in verdicts
            answers["right" if right else "WRONG"] += 1
    return answers


if __name__ == "__main__":
    main()
