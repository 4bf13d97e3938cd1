"""Running Partsight as a user does, for the benchmarks. Needs Linux or macOS."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    peak_gb: float


def partsight(*arguments: object, source: Path | None = None) -> Cost:
    """Run one command, with all that it prints on standard error. Its pieces need not pass.

    `source` is the src folder of another release, to run in place of this one.
    """
    started = time.monotonic()
    variables = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    process = subprocess.Popen(
        [sys.executable, "-m", "partsight", *map(str, arguments)], stdout=sys.stderr, env=variables
    )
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


def scores(model: Path, data: Path, source: Path | None = None) -> dict[str, Any]:
    file = model.with_name(f"{model.name}.scores.json")
    partsight("evaluate", model, data, "--json", file, source=source)
    return json.loads(file.read_bytes())


def model_card(model: Path) -> dict[str, Any]:
    return json.loads((model / "model.json").read_bytes())


def write_rules(model: Path) -> Path:
    """A rule of "no defects", beside the model."""
    file = model.with_name(f"{model.name}.toml")
    file.write_text(f"[[rule]]\nlabel = {json.dumps(model_card(model)['classes'])}\nmax = 0\n")
    return file


def is_held(inspection: Any) -> bool:
    """Whether the checks against the training images kept a piece from passing, whatever the rules."""
    strange = any("unlike the training images" in reason for reason in inspection.reasons)
    return inspection.verdict == "uninspected" or strange or "anomaly" in inspection.detections.names


def resident_mb(process: int) -> int:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 10**6


@contextmanager
def workplace(keep: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


def row(*cells: object) -> None:
    """One row of a Markdown table."""
    print(
        "|",
        " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )
