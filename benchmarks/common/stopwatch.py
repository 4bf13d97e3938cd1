"""The time of one call, by the clock on the wall."""

import time
from collections.abc import Callable


def milliseconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - began)
