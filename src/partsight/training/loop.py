"""The one training loop, for every model and device."""

import math
import threading
import time
from collections.abc import Callable

from partsight.training.budget import Budget
from partsight.training.history import History
from partsight.training.learner import Learner
from partsight.training.listener import Listener, Status

CHECKPOINT_SECONDS = 20  # with a slow step and a look at validation on top, it is still under 30
TIMED_STEPS = 3  # before a long run says how long
LONG_RUN = 600  # s
LOOKS = 5  # at validation images, the last of which is the caller's


def fit(
    learner: Learner,
    budget: Budget,
    history: History,
    listener: Listener,
    interrupted: threading.Event,
    *,
    validate: Callable[[], None],
    save: Callable[[float], None],
) -> bool:
    """Train until the budget is spent, which gives True, or until Ctrl-C. Only the leader saves."""
    saved, team, stopping = time.monotonic(), learner.team, 0.0
    progress, first_step, quickest = budget.spent, learner.steps, math.inf
    while progress < 1 and not stopping:
        began = budget.clock()
        losses = learner.step(progress)
        quickest = min(quickest, budget.clock() - began)  # on a GPU, the first steps take ten times as long
        history.add_losses(learner.steps, losses)
        before, progress = progress, budget.progress(learner.steps)
        if team.leads and int(before * LOOKS) < int(progress * LOOKS) < LOOKS:
            validate()
        if learner.steps == first_step + TIMED_STEPS and math.isinf(budget.seconds):
            _forecast(listener, budget.steps - learner.steps, quickest)
        left = budget.seconds_left(learner.steps)
        listener.show(Status(learner.steps, progress, left, sum(losses.values()), history.last_ap50))
        if team.leads and time.monotonic() - saved > CHECKPOINT_SECONDS:
            save(progress)
            saved = time.monotonic()
        progress, stopping = team.most(progress, interrupted.is_set())
    if team.leads:
        save(progress)
    return progress >= 1


def _forecast(listener: Listener, steps: float, step_seconds: float) -> None:
    if (seconds := steps * step_seconds) > LONG_RUN:
        listener.say(
            f"At this pace the other {steps:,} steps take about {_duration(seconds)}. "
            "--minutes or --steps shrinks the schedule, and Ctrl-C finishes early."
        )


def _duration(seconds: float) -> str:
    if seconds > 2 * 86400:
        return f"{seconds / 86400:.0f} days"
    return f"{seconds / 3600:.0f} hours" if seconds > 2 * 3600 else f"{seconds / 60:.0f} minutes"
