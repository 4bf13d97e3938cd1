"""How much of the machine this process has."""

import os


def usable_cores() -> int:
    """The cores that this process may use, which `taskset`, a scheduler or a container may limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
