"""A watch that is started again."""

import os
import threading
from pathlib import Path

import pytest

import partsight
from partsight.images import save_image
from partsight.outputs.layouts import VERDICT_LINES
from partsight.outputs.watch_memory import WatchMemory
from partsight.sources.frame import Origin
from tests.inspection.pieces import GOOD

ORIGIN = Origin("in/a.png", "a.png", arrived=1_000_000_000)


def write(name, noise):
    rgb = GOOD.copy()
    rgb[..., 2] = noise + 1
    rgb[::2, ::2, 2] = 0
    save_image(Path("in", name), rgb)
    os.utime(Path("in", name), (0, noise))


def watch_until(last, source="in", **logs):
    stop, names = threading.Event(), []
    for result in partsight.inspect("m", source, "rules.toml", watch=True, stream=True, stop=stop, **logs):
        names.append(result.origin.name)
        if last in names:
            stop.set()
    return names


@pytest.mark.parametrize("logs", [{"json": "log.jsonl"}, {"csv": "log.csv"}])
def test_it_judges_only_what_the_log_does_not_hold(workplace, logs):
    write("a.png", 1)
    write("b.png", 2)
    assert watch_until("b.png", **logs) == ["a.png", "b.png"]
    write("b.png", 3)
    write("c.png", 4)
    assert watch_until("c.png", workplace / "in", **logs) == ["b.png", "c.png"]
    assert not list(workplace.glob(".*"))


@pytest.mark.parametrize(
    ("fields", "held"),
    [
        ('"2002-01-01T00:00:00.000+00:00", "verdict": "pass"', True),
        ('"2001-01-01T00:00:00.000+00:00", "verdict": "pass"', False),
        ('"2002-01-01T00:00:00.000+00:00", "verdict": "uninspected"', False),
    ],
)
def test_an_older_log_holds_what_it_judged_after_the_file_was_written(tmp_path, fields, held):
    (log := tmp_path / "log").write_text(f'{{"logged_at": {fields}, "image": "in/a.png"}}\n')
    assert WatchMemory([(log, VERDICT_LINES)]).holds(ORIGIN) == held


def test_a_file_that_killed_two_runs_is_not_read_a_third_time(tmp_path):
    def killed_on_it():
        memory = WatchMemory([(tmp_path / "log", VERDICT_LINES)])
        memory.begin(Origin("in/new.png", "new.png", arrived=1))
        memory.end()
        return memory.begin(ORIGIN)

    assert [killed_on_it(), killed_on_it()] == [None, None]
    assert "is not read again" in killed_on_it()
