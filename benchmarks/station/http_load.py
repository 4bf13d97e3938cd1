"""Load the server on loopback, with one upload in ten broken, beside `detect` on a folder.

    python -m benchmarks.station.http_load MODEL FOLDER [--seconds 60] [--clients 16] [--path /detect]

The clients share the server's cores. Needs Linux.
"""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

from benchmarks.common.markdown import header, row
from benchmarks.common.processes import partsight, resident_mb
from benchmarks.common.rule_files import forbid_all
from benchmarks.common.script import parser_for, workplace
from benchmarks.station.served import served


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--path", choices=("/inspect", "/detect"), default="/inspect")
    options = parser.parse_args()
    with workplace() as scratch:
        found, log = scratch / "found.jsonl", scratch / "log.jsonl"
        whole = partsight("detect", options.model, options.folder, "--json", found).seconds
        wanted = [json.loads(line) for line in found.read_text().splitlines()]
        starting = partsight("detect", options.model, wanted[0]["image"]).seconds
        folder_rate = (len(wanted) - 1) / (whole - starting)

        rules = forbid_all(options.model, scratch)
        with served(options.model, "--rules", rules, "--log", log) as (pid, port):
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
        header("Figure", "Measured")
        row("Answers", dict(answers))
        row("Lines in the log", len(log.read_bytes().splitlines()))
        row(
            "Whole images a second",
            f"{rate:.1f}, which is {100 * rate / folder_rate:.0f}% of {folder_rate:.1f} for a folder",
        )
        row("Resident MB", ", ".join(map(str, memory)))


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
