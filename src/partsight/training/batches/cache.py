"""Decoded frames within fixed room: the first in memory, the rest in files that go with the process."""

import os
import shutil
import tempfile
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

MEMORY_BYTES = 1_200_000_000
DISK_BYTES = 8_000_000_000
DISK_SHARE = 0.25  # of the free space, at most: the checkpoint needs room too
SHELVES = 8


class _Shelf:
    """One nameless file of frames. A frame that was handed out stays whole after the shelf is gone."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.places: dict[int, tuple[int, tuple[int, ...]]] = {}  # each frame's offset and shape
        self.size = 0

    def add(self, key: int, frame: np.ndarray) -> None:
        self.file.seek(self.size)
        self.file.write(np.ascontiguousarray(frame).data)
        self.file.flush()
        self.places[key], self.size = (self.size, frame.shape), self.size + frame.nbytes

    def get(self, key: int) -> np.ndarray:
        # A mapping of its own, so that only a crop's rows are read, and they are let go with it.
        return np.memmap(self.file, np.uint8, "r", *self.places[key])


class FrameCache:
    """Frames by number, for several threads at once. One that finds no room is made again each time."""

    def __init__(self, make: Callable[[int], np.ndarray], at_once: int) -> None:
        self.make = make
        self.rolling = False  # whether new frames push out the oldest on disk, for a set that moves on
        self._lock, self._making = threading.RLock(), threading.Semaphore(at_once)
        self._key_locks: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self._in_memory: dict[int, np.ndarray] = {}
        self._shelves: deque[_Shelf] = deque()
        self._memory_left, self._disk_room = MEMORY_BYTES, DISK_BYTES

    def __contains__(self, key: int) -> bool:
        with self._lock:
            return key in self._in_memory or any(key in shelf.places for shelf in self._shelves)

    def __getitem__(self, key: int) -> np.ndarray:
        with self._key_locks[key]:
            with self._lock:
                if key in self._in_memory:
                    return self._in_memory[key]
                if shelf := next((shelf for shelf in self._shelves if key in shelf.places), None):
                    return shelf.get(key)
            with self._making:
                frame = self.make(key)
            with self._lock:
                self._keep(key, frame)
            return frame

    def _keep(self, key: int, frame: np.ndarray) -> None:
        if frame.nbytes <= self._memory_left:
            self._in_memory[key] = frame
            self._memory_left -= frame.nbytes
        elif frame.nbytes <= self._disk_room:
            room, self._disk_room = self._disk_room, 0
            with suppress(OSError):  # a disk that is full or read-only costs time, not the run
                room = room if self._shelves else min(room, _disk_share())
                self._shelve(key, frame, room)
                self._disk_room = room

    def _shelve(self, key: int, frame: np.ndarray, room: int) -> None:
        shelves = self._shelves
        while sum(shelf.size for shelf in shelves) + frame.nbytes > room:
            if not (self.rolling and shelves):
                return
            shelves.popleft()
        if not shelves or shelves[-1].size >= room / SHELVES:
            shelves.append(_Shelf())
        shelves[-1].add(key, frame)


def _disk_share() -> int:
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return int(DISK_SHARE * shutil.disk_usage(cache_folder()).free / processes)


def cache_folder() -> Path:
    """The user's cache folder. It is not the temporary one, which on many systems is memory."""
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    folder = Path(os.path.expanduser(base)) / "partsight"  # noqa: PTH111 (Path's raises without a home)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
