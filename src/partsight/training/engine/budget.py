"""How far training has come, by the clock or by steps."""

import math
import time
from collections.abc import Callable


class Budget:
    """Progress from `spent` to 1, over `seconds` or `steps` for the whole, whichever ends first."""

    def __init__(
        self,
        *,
        seconds: float | None,
        steps: int | None,
        spent: float = 0.0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.seconds = math.inf if seconds is None else max(seconds, 1e-6)
        self.steps = steps or math.inf
        self.spent, self.clock, self.started = spent, clock, clock()

    def progress(self, step: int) -> float:
        return min(1.0, max(step / self.steps, self.spent + (self.clock() - self.started) / self.seconds))

    def seconds_left(self, step: int) -> float:
        progress = self.progress(step)
        return (self.clock() - self.started) * (1 - progress) / max(progress - self.spent, 1e-9)
