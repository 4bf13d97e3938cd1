"""Running Partsight as a user does. It needs Linux or macOS."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common.script import workplace


class Cost(NamedTuple):
    seconds: float
    peak_gb: float


def command_line(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "partsight", *map(str, arguments)]


def partsight(*arguments: object) -> Cost:
    """Run one command, with all that it prints on standard error. Its pieces need not pass."""
    started = time.monotonic()
    process = subprocess.Popen(command_line(*arguments), stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1, 3):
        sys.exit(f"partsight {arguments[0]} failed")
    return Cost(time.monotonic() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)


def side_by_side(job: Callable[[Any], Any], items: Sequence[Any], count: int) -> Iterator[Any]:
    """The job's result for each item, in order. Jobs at once share the cores out, which needs Linux."""
    if count == 1:
        yield from map(job, items)
        return
    cores = sorted(os.sched_getaffinity(0))
    shares = [cores[share % len(cores) :: count] for share in range(count)]
    with ThreadPoolExecutor(count, initializer=lambda: os.sched_setaffinity(0, shares.pop())) as pool:
        yield from pool.map(job, items)


def scores(model: Path, data: Path, *options: object) -> dict[str, Any]:
    """The figures of `evaluate`."""
    with workplace() as scratch:
        partsight("evaluate", model, data, *options, "--json", scratch / "scores.json")
        return json.loads((scratch / "scores.json").read_bytes())


def records(*arguments: object) -> list[dict[str, Any]]:
    """The lines that `detect` or `inspect` writes with `--json`."""
    with workplace() as scratch:
        partsight(*arguments, "--json", scratch / "lines.jsonl")
        return [json.loads(line) for line in (scratch / "lines.jsonl").read_bytes().splitlines()]


def model_card(model: Path) -> dict[str, Any]:
    return json.loads((model / "model.json").read_bytes())


def resident_mb(process: int) -> int:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 10**6
