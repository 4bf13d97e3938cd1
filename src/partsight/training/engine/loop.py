"""The one training loop, for every model and device."""

import threading
import time
from collections.abc import Callable

from partsight.training.engine.budget import Budget
from partsight.training.engine.forecast import Forecast
from partsight.training.engine.history import History
from partsight.training.engine.trainer import Trainer
from partsight.training.listener import Listener, Status

CHECKPOINT_SECONDS = 20  # with a slow step and a validation pass on top, it is still under 30
VALIDATION_PASSES = 5  # the last of which is the caller's


def fit(
    trainer: Trainer,
    budget: Budget,
    history: History,
    listener: Listener,
    interrupted: threading.Event,
    *,
    validate: Callable[[], None],
    save: Callable[[float], None],
) -> bool:
    """Train until the budget is spent, which gives True, or until Ctrl-C. Only the main process saves."""
    saved, distributed, stopping = time.monotonic(), trainer.distributed, 0.0
    progress, forecast = budget.spent, Forecast(budget, trainer.loader.workers)
    while progress < 1 and not stopping:
        losses = trainer.step(progress)
        history.add_losses(trainer.steps, losses)
        before, progress = progress, budget.progress(trainer.steps)
        done, due = int(before * VALIDATION_PASSES), int(progress * VALIDATION_PASSES)
        if distributed.is_main and done < due < VALIDATION_PASSES:
            validate()
        if sentence := forecast.after(trainer.steps):
            listener.say(sentence)
        left = budget.seconds_left(trainer.steps)
        listener.show(Status(trainer.steps, progress, left, sum(losses.values()), history.last_ap50))
        if distributed.is_main and time.monotonic() - saved > CHECKPOINT_SECONDS:
            save(progress)
            saved = time.monotonic()
        progress, stopping = distributed.most(progress, interrupted.is_set())
    if distributed.is_main:
        save(progress)
    return progress >= 1
