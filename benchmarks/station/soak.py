"""Whether every trigger gets its own answer, through lost frames, dropped connections and kills.

    python -m benchmarks.station.soak modbus|mqtt|opcua|genicam [--triggers 2000]

It runs the tests' tiny model, whose right verdicts are known exactly. Modbus needs libmodbus, and MQTT
mosquitto. The exit status is 1 if an answer is wrong.
"""

import random
import sys
import time
from collections import Counter

import numpy as np

from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for
from benchmarks.station.rig import Rig, running_rig
from partsight.station.history import History
from tests.inspection.pieces import GOOD, STRAY_BOLT
from tests.station.lines import expose, until

TRIGGERS = 2000
EVENTS = {"missing frame": 1, "late frame": 1, "early frame": 1, "unknown job": 1, "dropped connection": 3}
KILLS = ("kill before the frame", "kill with the frame", "kill after the answer")


def soak(link: str, triggers: int) -> bool:
    """Whether every answer was right."""
    rng = random.Random(0)
    events = rng.choices([*EVENTS, "plain"], [*EVENTS.values(), 100 - sum(EVENTS.values())], k=triggers)
    for third, kill in enumerate(KILLS, start=1):
        events[third * triggers // 4] = kill
    right, answers = {}, {}
    with running_rig(link, "timeout = 0.3") as station:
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
    header("Pieces", "Count", "Answers")
    for event, count in Counter(events).most_common():
        given = Counter(
            names.get(verdicts.get(n), "none") for n, e in enumerate(events, start=1) if e == event
        )
        row(event, count, ", ".join(f"{times} {answer}" for answer, times in given.items()))
    for fault, count in faults.items():
        row(fault, count, "")
    return not any(faults.values())


def _one_piece(station: Rig, event: str, job: int, number: int, rgb: np.ndarray) -> tuple[int, int] | None:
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


def soak_camera(triggers: int) -> bool:
    """Whether every trigger of the simulated camera got its own frame."""
    with running_rig("genicam") as station:
        for number in range(1, triggers + 1):
            until(lambda: station.plc.read()[0])
            station.plc.trigger(1, number)
            station.answer(number)
        pairs = [(piece.get("trigger"), piece.get("frame")) for piece in History("history").pieces()]
    own = sum(trigger == number + 1 and frame == number for number, (trigger, frame) in enumerate(pairs))
    header("Triggers", "Pieces", "With their own frame")
    row(triggers, len(pairs), own)
    return own == len(pairs) == triggers


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("link", choices=("modbus", "mqtt", "opcua", "genicam"))
    parser.add_argument("--triggers", type=int, default=TRIGGERS)
    options = parser.parse_args()
    link, triggers = options.link, options.triggers
    sys.exit(not (soak_camera(triggers) if link == "genicam" else soak(link, triggers)))


if __name__ == "__main__":
    main()
