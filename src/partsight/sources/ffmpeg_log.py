"""Listening to FFmpeg's log, in which alone much damage shows. PyAV keeps none by default."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import av.logging

# Many cameras write these side data wrongly, beside a sound picture.
HARMLESS = re.compile("APP fields|SEI|VUI|EXIF|TIFF header", re.IGNORECASE)
QUIET_LOSS = re.compile("concealing|Continuity check failed|EOI missing")  # logged, but not as errors

Log = list[tuple[int, str, str]]  # level, part and text

_lock = threading.Lock()
_listeners: list[tuple[int | None, bool]] = []  # for each, the settings from before the first


@contextmanager
def logged() -> Iterator[Log]:
    """What FFmpeg says in this thread. The last listener restores the settings of the process."""
    with _lock:
        settings = av.logging.get_level(), av.logging.get_skip_repeated()
        _listeners.append(_listeners[0] if _listeners else settings)
        if not (logger := logging.getLogger("libav")).handlers:
            logger.addHandler(logging.NullHandler())  # or Python would print what other threads say meanwhile
        _configure(av.logging.DEBUG, False)
    try:
        with av.logging.Capture() as log:
            yield log
    finally:
        with _lock:
            before = _listeners.pop()
            if not _listeners:
                _configure(*before)


def speaks_of_damage(log: Log, of: str | None = None) -> bool:
    """Whether the log reports damage. `of` names the one part of FFmpeg to listen to."""
    return any(
        (level <= av.logging.ERROR or QUIET_LOSS.match(text)) and not HARMLESS.search(text)
        for level, name, text in log
        if of in (None, name)
    )


def _configure(level: int | None, skip_repeated: bool) -> None:
    av.logging.set_level(level)
    av.logging.set_skip_repeated(skip_repeated)
