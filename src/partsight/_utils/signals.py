"""Ctrl-C as a request to finish early."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def catching_interrupt(
    flag: threading.Event | None = None, *, also_termination: bool = False
) -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a flag, so that no step is cut in half. A second acts as usual.

    `also_termination` takes a service manager's SIGTERM in the same way.
    """
    interrupted = flag or threading.Event()
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield interrupted
        return

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(*_: object) -> None:
        interrupted.set()
        restore()

    numbers = [signal.SIGINT, signal.SIGTERM] if also_termination else [signal.SIGINT]
    usual = {number: signal.signal(number, note) for number in numbers}
    try:
        yield interrupted
    finally:
        restore()
