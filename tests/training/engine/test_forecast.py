from itertools import accumulate

import pytest

from partsight.training.engine.budget import Budget
from partsight.training.engine.forecast import Forecast

# Four workers take 4 s for a batch each, and have five ready after a slow first step.
WAITING_FOR_BATCHES = [30] + [0.1] * 5 + [3.7, 0.1, 0.1, 0.1] * 8


@pytest.mark.parametrize(
    ("durations", "workers", "limits", "expected"),
    [
        ([1] * 9, 0, {"steps": 1203}, ["the other 1,200 steps take about 20 minutes"]),
        ([30, 1, 1, 1], 0, {"steps": 1203}, ["the other 1,200 steps take about 20 minutes"]),
        ([6] * 4, 0, {"steps": 120_000}, ["the other 119,997 steps take about 8 days"]),
        (WAITING_FOR_BATCHES, 4, {"steps": 14_427}, ["the other 14,400 steps take about 4 hours"]),
        ([2, 0.3] + [0.1] * 30, 2, {"steps": 2000}, []),
        ([1] * 4, 0, {"steps": 1203, "seconds": 3000}, []),
    ],
)
def test_a_long_run_says_once_how_long_at_its_lasting_pace(durations, workers, limits, expected):
    times = [0, *accumulate(durations)]
    said = []
    forecast = Forecast(Budget(**{"seconds": None} | limits, clock=lambda: times[0]), workers)
    for step in range(1, len(durations) + 1):
        times.pop(0)
        said.append(forecast.after(step))
    assert [each.removeprefix("At this pace ").split(". ")[0] for each in said if each] == expected
