"""The processes that train one model together. Without a launcher there is one."""

import atexit
import os
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast, broadcast_object_list, gather_object
from torch import Tensor

from partsight.errors import PartsightError, TrainingError
from partsight.training.engine.hardware import has_bfloat16

Value = TypeVar("Value")

PATIENCE = timedelta(hours=6)  # the others wait while the main process validates and exports


class DistributedContext:
    """The processes of a run, on one kind of device, in bfloat16 where the hardware computes it."""

    def __init__(self, device: torch.device) -> None:
        on_cpu, launched = device.type == "cpu", int(os.environ.get("WORLD_SIZE", 1))
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if launched == 1:
            # accelerate keeps its first device and precision for the life of the process.
            AcceleratorState._reset_state(reset_partial_state=True)
        self.accelerator = Accelerator(
            cpu=on_cpu,
            mixed_precision="bf16" if has_bfloat16(device) else "no",
            kwargs_handlers=[
                # An image without objects, or a stage of alternating training, leaves some layers idle.
                DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False),
                InitProcessGroupKwargs(backend="gloo" if on_cpu else "nccl", timeout=PATIENCE),
            ]
            if launched > 1
            else [],
        )
        self.rank, self.size = self.accelerator.process_index, self.accelerator.num_processes
        if self.size < launched:
            raise TrainingError("Several processes cannot share this device. Start one, without a launcher.")
        if self.size > 1:
            atexit.register(self.accelerator.state.destroy_process_group)
        self.on_this_machine = int(os.environ.get("LOCAL_WORLD_SIZE", 1))

    @property
    def is_main(self) -> bool:
        """Whether this is the one process that speaks, validates and writes."""
        return self.rank == 0

    def describe(self) -> str:
        kind = self.accelerator.device.type
        device = f"{torch.get_num_threads()} CPU threads" if kind == "cpu" else kind.upper()
        precision = "bfloat16" if self.accelerator.mixed_precision == "bf16" else "float32"
        return f"{device}, {precision}" + (f", in each of {self.size} processes" if self.size > 1 else "")

    def on_main(self, job: Callable[[], Value]) -> Value:
        """Run a job on the main process. Every process gets its result, or its error."""
        if self.size == 1:
            return job()
        outcome: list[Any] = [None, None]
        if self.is_main:
            try:
                outcome[0] = job()
            except (PartsightError, OSError) as error:
                outcome[1] = error
        result, failure = broadcast_object_list(outcome)
        if failure:
            raise failure
        return result

    def follow(self, tensors: Iterable[Tensor]) -> None:
        """Set each tensor to the main process's."""
        if self.size > 1:
            broadcast(list(tensors))

    def everyones(self, value: Value) -> list[Value]:
        return gather_object([value]) if self.size > 1 else [value]

    def most(self, *values: float) -> list[float]:
        """For each value, the largest that any process gave."""
        if self.size == 1:
            return list(values)
        own = torch.tensor([values], dtype=torch.float64, device=self.accelerator.device)
        return self.accelerator.gather(own).amax(dim=0).tolist()

    @torch.no_grad()
    def average(self, tensors: Sequence[Tensor]) -> None:
        """Set each tensor to its mean over the processes."""
        if self.size > 1 and tensors:
            mean = self.accelerator.reduce(torch.cat([tensor.flatten() for tensor in tensors]), "mean")
            for tensor, part in zip(tensors, mean.split([each.numel() for each in tensors]), strict=True):
                tensor.copy_(part.view_as(tensor))
