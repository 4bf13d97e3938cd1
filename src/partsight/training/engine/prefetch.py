"""Making the batches of the coming steps on spare cores."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch

from partsight._utils.cores import usable_cores
from partsight.training.batches.examples import Batch
from partsight.training.engine.distributed import DistributedContext
from partsight.training.recipe import Recipe, StepContext

MOST_WORKERS = 4  # threads: decoding and resizing release the interpreter's lock, but little else does


def spare_cores(distributed: DistributedContext) -> int:
    taken = torch.get_num_threads() if distributed.accelerator.device.type == "cpu" else 1
    return min(MOST_WORKERS, max(0, usable_cores() // distributed.on_this_machine - taken))


class Loader:
    """Loads each step's batches. They depend on seed, step and process alone, never on the workers."""

    def __init__(self, recipe: Recipe, seed: int, distributed: DistributedContext) -> None:
        self.recipe, self.seed, self.distributed = recipe, seed, distributed
        self.workers = 0 if recipe.in_stages else spare_cores(distributed)
        self.pool = ThreadPoolExecutor(max(1, self.workers))
        self.coming: dict[int, Future[tuple[int, list[Batch]]]] = {}

    def context(self, step: int, progress: float) -> StepContext:
        turn = step * self.distributed.size + self.distributed.rank
        return StepContext(step, progress, np.random.default_rng([self.seed, turn]), turn)

    def load(self, step: int, progress: float) -> tuple[int, list[Batch]]:
        """A seed for torch, and the batches."""
        if not self.workers:
            return self._make(step, progress)
        for ahead in range(step, step + self.workers + 1):
            if ahead not in self.coming:
                self.coming[ahead] = self.pool.submit(self._make, ahead, progress)
        return self.coming.pop(step).result()

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)

    def _make(self, step: int, progress: float) -> tuple[int, list[Batch]]:
        context = self.context(step, progress)
        return int(context.rng.integers(2**63)), self.recipe.passes(context)
