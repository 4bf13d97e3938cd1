"""Telling the user early that a run of so many steps will be long."""

import math

from partsight.training.engine.budget import Budget

LONG_RUN = 600  # s


class Forecast:
    def __init__(self, budget: Budget, loading_workers: int) -> None:
        self.budget, self.seen, self.began = budget, 0, 0.0
        # The first step is slow, and the next ones are quick on the batches that were made meanwhile.
        self.untimed = 1 + 2 * loading_workers
        self.timed = 2 * self.untimed

    def after(self, step: int) -> str | None:
        """Call this after every step. Once at most, it gives a sentence on how long the run will take."""
        self.seen += 1
        if self.seen == self.untimed:
            self.began = self.budget.clock()
        if self.seen != self.untimed + self.timed or not math.isinf(self.budget.seconds):
            return None
        steps = self.budget.steps - step
        if (seconds := steps * (self.budget.clock() - self.began) / self.timed) <= LONG_RUN:
            return None
        return (
            f"At this pace the other {steps:,} steps take about {_duration(seconds)}. "
            "--minutes or --steps shrinks the schedule, and Ctrl-C finishes early."
        )


def _duration(seconds: float) -> str:
    if seconds > 2 * 86400:
        return f"{seconds / 86400:.0f} days"
    return f"{seconds / 3600:.0f} hours" if seconds > 2 * 3600 else f"{seconds / 60:.0f} minutes"
