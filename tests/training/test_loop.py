import threading
from types import SimpleNamespace

import pytest

from partsight.training.budget import Budget
from partsight.training.history import History
from partsight.training.listener import Listener
from partsight.training.loop import fit


class Timed(Listener):
    """A learner whose steps take the given seconds, and the listener to it. Then Ctrl-C is pressed."""

    team = SimpleNamespace(leads=True, most=lambda *values: values)

    def __init__(self, durations):
        self.durations, self.steps, self.said, self.interrupted = durations, 0, [], threading.Event()

    def clock(self):
        return sum(self.durations[: self.steps])

    def step(self, progress):
        self.steps += 1
        if self.steps == len(self.durations):
            self.interrupted.set()
        return {"loss": 1.0}

    def say(self, sentence):
        self.said.append(sentence)


@pytest.mark.parametrize(
    ("durations", "limits", "expected"),
    [
        ([1, 1, 1, 1], {"steps": 1203}, ["the other 1,200 steps take about 20 minutes"]),
        ([30, 9, 1, 1], {"steps": 1203}, ["the other 1,200 steps take about 20 minutes"]),
        ([6, 6, 6, 6], {"steps": 120_000}, ["the other 119,997 steps take about 8 days"]),
        ([2, 0.3, 0.1, 0.1], {"steps": 2000}, []),
        ([1, 1, 1, 1], {"steps": 1203, "seconds": 3000}, []),
    ],
)
def test_a_long_run_says_how_long_and_a_slow_start_does_not_count(durations, limits, expected):
    run = Timed(durations)
    budget = Budget(**{"seconds": None} | limits, clock=run.clock)
    fit(run, budget, History([]), run, run.interrupted, validate=lambda: None, save=lambda progress: None)
    assert [sentence.removeprefix("At this pace ").split(". ")[0] for sentence in run.said] == expected
