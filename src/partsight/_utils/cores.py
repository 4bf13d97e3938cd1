"""How much of the machine this process has."""

import os


def usable_cores() -> int:
    """Fewer than the machine's under `taskset`, a cluster's scheduler or a container's cpuset."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
