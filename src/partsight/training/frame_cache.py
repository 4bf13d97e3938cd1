"""Decoded frames within fixed room: the first in memory, the rest in a file that goes with the process."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

MEMORY_BYTES = 1_200_000_000
DISK_BYTES = 8_000_000_000
DISK_SHARE = 0.25  # of the free space, at most: the checkpoint needs room too


class FrameCache:
    """Frames that find no room are made again each time. Several threads may use it at once."""

    def __init__(self, make: Callable[[int], np.ndarray]) -> None:
        self.make = make
        self._lock = threading.Lock()
        self._in_memory: dict[int, np.ndarray] = {}
        self._on_disk: dict[int, tuple[int, tuple[int, ...]]] = {}  # each frame's offset and shape
        self._memory_left, self._disk_left = MEMORY_BYTES, DISK_BYTES
        self._file: IO[bytes] | None = None

    def __contains__(self, key: int) -> bool:
        return key in self._in_memory or key in self._on_disk

    def __getitem__(self, key: int) -> np.ndarray:
        with self._lock:
            if key in self._in_memory:
                return self._in_memory[key]
            if key in self._on_disk and self._file:
                # A mapping of its own, so that only a crop's rows are read, and they are let go with it.
                return np.memmap(self._file, np.uint8, "r", *self._on_disk[key])
        frame = self.make(key)
        with self._lock:
            if key not in self:
                self._keep(key, frame)
        return frame

    def _keep(self, key: int, frame: np.ndarray) -> None:
        if frame.nbytes <= self._memory_left:
            self._in_memory[key] = frame
            self._memory_left -= frame.nbytes
        elif frame.nbytes <= self._disk_left:
            room, self._disk_left = self._disk_left, 0
            with suppress(OSError):  # a disk that is full or read-only costs time, not the run
                if self._file is None:
                    self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                    room = min(room, int(DISK_SHARE * shutil.disk_usage(cache_folder()).free))
                if frame.nbytes <= room:
                    offset = self._file.seek(0, os.SEEK_END)
                    self._file.write(np.ascontiguousarray(frame).data)
                    self._file.flush()
                    self._on_disk[key] = offset, frame.shape
                    self._disk_left = room - frame.nbytes


def cache_folder() -> Path:
    """Not the temporary folder, which on many systems is memory."""
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    folder = Path(os.path.expanduser(base)) / "partsight"  # noqa: PTH111 (Path's raises without a home)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
