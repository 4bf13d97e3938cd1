"""A station on loopback, as a line would use it. Needs Linux, mbpoll's libmodbus, and mosquitto.

    python benchmarks/station.py soak modbus|mqtt|opcua|genicam [--triggers 2000]
    python benchmarks/station.py latency MODEL FOLDER [--triggers 300]
    python benchmarks/station.py history [--pieces 1000000]
    python benchmarks/station.py memory folder|genicam [--pieces 20000]

All but `latency` run the tests' tiny model, whose right verdicts are known exactly.
"""

import argparse
import os
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from commands import model_card, resident_mb, row, workplace

import partsight
from partsight.images import find_images
from partsight.station.history import History
from partsight.station.history.schema import DATABASE, open_database
from partsight.station.history.writing import insert

sys.path.append(str(Path(__file__).parents[1]))
from line.served import Served, served

from tests.inspection.pieces import GOOD, STRAY_BOLT
from tests.station.lines import expose, until

EVENTS = {"missing frame": 1, "late frame": 1, "early frame": 1, "unknown job": 1, "dropped connection": 3}
BATCH = 100
KILLS = ("kill before the frame", "kill with the frame", "kill after the answer")


def soak(link: str, triggers: int) -> None:
    rng = random.Random(0)
    events = rng.choices([*EVENTS, "plain"], [*EVENTS.values(), 100 - sum(EVENTS.values())], k=triggers)
    for third, kill in enumerate(KILLS, start=1):
        events[third * triggers // 4] = kill
    right, answers = {}, {}
    with served(link, "timeout = 0.3") as station:
        for number, event in enumerate(events, start=1):
            job, is_bolted = 9 if event == "unknown job" else rng.choice([1, 2]), rng.random() < 0.5
            right[number] = 3 if job == 9 else 1 if is_bolted == (job == 2) else 2
            if answer := _one_piece(station, event, job, number, (GOOD, STRAY_BOLT)[is_bolted]):
                answers[number] = answer[1] == job, answer[0]
        pieces = [piece for piece in History("history").pieces() if "trigger" in piece]
    entries = Counter(piece["trigger"] for piece in pieces)
    recorded = {piece["trigger"]: piece for piece in pieces}
    verdicts = {number: verdict for number, (_, verdict) in answers.items()}
    judged = [number for number, verdict in verdicts.items() if verdict != 3]
    names = {1: "pass", 2: "fail", 3: "uninspected"}
    faults = {
        "verdicts of another piece or job": sum(
            recorded[n]["image"] != f"{n}.png" or verdicts[n] != right[n] or not answers[n][0] for n in judged
        ),
        "false passes": sum(verdict == 1 != right[n] for n, verdict in verdicts.items()),
        "triggers not in the history once": sum(entries[number] != 1 for number in right),
        "answers that differ from the history": sum(
            names[v] != recorded[n]["verdict"] for n, v in verdicts.items()
        ),
    }
    for event, count in Counter(events).most_common():
        given = Counter(
            names.get(verdicts.get(n), "none") for n, e in enumerate(events, start=1) if e == event
        )
        row(event, count, dict(given))
    for fault, count in faults.items():
        row(fault, count)
    sys.exit(any(faults.values()))


def _one_piece(station: Served, event: str, job: int, number: int, rgb: np.ndarray) -> tuple[int, int] | None:
    name = f"{number}.png"
    if event == "early frame":
        until(lambda: station.plc.read()[0])
        expose(rgb, name)
    station.trigger(job, number)
    if event == "dropped connection":
        station.reconnect()
        station.plc.trigger(job, number)  # as a cyclic write would
        time.sleep(0.02 * (station.link == "mqtt"))
    if event not in ("missing frame", "late frame", "early frame", KILLS[0]):
        expose(rgb, name)
    answer = None if event in KILLS[:2] else station.answer(number)
    if event in KILLS:
        station.restart()
        if event == KILLS[0]:
            expose(rgb, name)
        station.plc.trigger(job, number)
        until(lambda: station.plc.read()[0])
        _, answered, verdict, by = station.plc.read()
        assert verdict in (0, 3) or station.link == "mqtt", "a verdict outlived a restart"
        answer = answer or ((verdict, by) if answered == number and verdict else None)
    if event == "late frame":
        expose(rgb, name)
    return answer


def soak_camera(triggers: int) -> None:
    with served("genicam") as station:
        for number in range(1, triggers + 1):
            until(lambda: station.plc.read()[0])
            station.plc.trigger(1, number)
            station.answer(number)
        pairs = [(piece.get("trigger"), piece.get("frame")) for piece in History("history").pieces()]
    own = sum(trigger == number + 1 and frame == number for number, (trigger, frame) in enumerate(pairs))
    row(f"{triggers} triggers", f"{len(pairs)} pieces", f"{own} with their own frame")
    sys.exit(not own == len(pairs) == triggers)


def latency(model: Path, folder: Path, triggers: int) -> None:
    """Each frame is timed both ways in turn, so that the machine's moods hit both alike."""
    model, images = model.absolute(), [path.absolute() for path in find_images(folder)]
    jobs = f"[[job]]\nnumber = 1\nmodel = '{model}'\nrules = 'rules.toml'"
    rules = f"[[rule]]\nlabel = '{model_card(model)['classes'][0]}'\nmax = 0"
    with served("modbus", jobs=jobs, rules=rules) as station:
        inspector, times, verdicts = partsight.load_inspector(model, "rules.toml"), [], Counter()
        for number in range(1, triggers + 11):
            image = images[number % len(images)]
            (draft := Path("camera/frame.part")).write_bytes(image.read_bytes())
            time.sleep(0.05)  # for the other process's threads to stop spinning
            direct = _milliseconds(inspector.inspect, image)
            time.sleep(0.05)
            station.trigger(1, number)
            os.utime(draft)
            began = time.perf_counter()
            draft.replace(f"camera/{number}{image.suffix}")
            for _ in range(10_000):
                if (read := station.plc.read())[1] == number and read[2]:
                    break
                time.sleep(0.001)
            times.append((direct, 1000 * (time.perf_counter() - began)))
            verdicts[read[2]] += 1
    direct, through = np.percentile(times[10:], [50, 99], axis=0).T
    row("ms", "median", "99th percentile")
    for name, figures in {"inspect": direct, "file to register": through, "more": through - direct}.items():
        row(name, *map(float, figures))
    row("verdicts", dict(verdicts))


def fill_history(folder: Path, count: int) -> None:
    """A piece a second up to now, in four jobs, of which one in thirty fails and one in 10,000 is marked."""
    rng, start = random.Random(0), datetime.now(UTC) - timedelta(seconds=count)
    boxes = [{"label": "nut", "score": 0.912345, "box": [101.25, 202.5, 133.75, 240.25]}] * 4
    folder.mkdir(parents=True, exist_ok=True)
    with closing(open_database(folder / DATABASE, create=True)) as database:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN")
        for number in range(count):
            failed = rng.random() < 1 / 30
            entry: Any = {
                "image": f"lot-{number // 5000:04}/SN-{number:08}.png",
                "verdict": "fail" if failed else "pass",
                "reasons": [f"bolt: found {failed:d}, expected none"],
                "width": 800,
                "height": 600,
                "detections": boxes,
                "inspected_at": (start + timedelta(seconds=number)).isoformat(),
                "model_sha256": "0" * 64,
                "rules_sha256": "1" * 64,
                "cause": int(failed),
                "causes": [f"rule {rng.randrange(5)}"] * failed,
                "score": failed + rng.random(),
                "job": 1 + number // 20_000 % 4,
            }
            insert(database, entry)
        database.executescript(
            "UPDATE pieces SET mark = 'good' WHERE id % 10000 = 0; PRAGMA journal_mode = WAL"
        )


def look_back(pieces: int, keep: Path | None) -> None:
    with workplace(keep) as folder:
        if not (folder / DATABASE).exists():
            fill_history(folder, pieces)
        history, now = History(folder), datetime.now(UTC)
        searches: dict[str, dict[str, Any]] = {
            "newest pieces": {},
            "the oldest, by name": {"name": "sn-00000001"},
            "a name that is not there": {"name": "SN-X"},
            "a verdict that is not there": {"verdict": "uninspected"},
            "marked pieces": {"mark": "any"},
            "fails of one job, days ago": {"verdict": "fail", "job": 2, "until": now - timedelta(days=9)},
            "everything at once, finding nothing": {
                "name": "png",
                "job": 1,
                "verdict": "uninspected",
                "since": now - timedelta(days=99),
            },
        }
        calls = {name: lambda wanted=wanted: history.search(**wanted) for name, wanted in searches.items()}
        calls["a shift's statistics"] = lambda: history.statistics(now - timedelta(hours=8), now)
        calls["statistics of all"] = history.statistics
        row(f"{pieces:,} pieces", f"{(folder / DATABASE).stat().st_size / 1e6:.0f} MB", "slowest of 3, ms")
        for name, call in calls.items():
            row(name, max(_milliseconds(call) for _ in range(3)))


def memory(source: str, pieces: int) -> None:
    """Files are deleted once they are judged, and the budget is small, so that pictures give way too."""
    with served("genicam" if source == "genicam" else "", "history_gb = 0.03") as station:
        for done in range(BATCH, pieces + 1, BATCH):
            if source == "genicam":
                for number in range(done - BATCH + 1, done + 1):
                    station.trigger(1 + number // 10 % 2, number)
                    station.answer(number)
            else:
                files = [expose((GOOD, STRAY_BOLT)[number % 2]) for number in range(BATCH)]
                until(partial(History("history").get, done))
                for file in files:
                    file.unlink()
            if done % (pieces // 10) == 0:
                disk = sum(file.stat().st_size for file in Path("history").rglob("*.*")) / 1e6
                row(done, f"{resident_mb(station.process.pid)} MB of memory", f"{disk:.0f} MB of history")


def _milliseconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("soak", "latency", "history", "memory"))
    parser.add_argument("given", nargs="*")
    parser.add_argument("--triggers", type=int)
    parser.add_argument("--pieces", type=int)
    parser.add_argument("--keep", type=Path, help="A folder for the filled history, to use it again.")
    options = parser.parse_args()
    if options.what == "latency":
        latency(*map(Path, options.given), options.triggers or 300)
    elif options.what == "history":
        look_back(options.pieces or 1_000_000, options.keep)
    elif options.what == "memory":
        memory(*options.given, options.pieces or 20_000)
    elif options.given == ["genicam"]:
        soak_camera(options.triggers or 2000)
    else:
        soak(*options.given, options.triggers or 2000)


if __name__ == "__main__":
    main()
