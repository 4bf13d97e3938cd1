"""What has changed under a folder, cheaply enough to ask hundreds of times a second.

It polls, because a network share sends no notice of what another machine writes.
"""

import os
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from partsight._utils.folders import MAX_FOLDER_DEPTH, SYSTEM_FOLDERS
from partsight.errors import PartsightError
from partsight.sources.image_files import Stamp, stamp_of

# A folder's own time shows a new name, but not a file that is written again in place. So each call also
# looks at the files that changed last, and at a few of the others in turn.
RECENT, IN_TURN = 8, 16
CLOCK_TICK = 0.02  # seconds, within which two changes may leave the same time
RELISTING_SECONDS = 0.25  # after which one more folder is listed anyway: a share may cache its time
PATIENCE_SECONDS = 2.0  # with a folder that cannot be listed

Changes = dict[Path, Stamp | None]  # None for a file that has gone


@dataclass
class _Listing:
    real: Path
    names: set[str] = field(default_factory=set)
    stamp: Stamp | None = None
    changed: float = 0.0  # when `stamp` was first seen
    listed: float = 0.0
    failing_since: float | None = None


class FolderChanges:
    def __init__(self, root: Path, wanted: Callable[[Path], bool]) -> None:
        self.root, self.wanted = root, wanted
        self._folders = {root: _Listing(root.resolve())}
        self._reals = {root.resolve()}
        self._files: OrderedDict[Path, Stamp] = OrderedDict()  # in the order of their turns
        self._recent: list[Path] = []
        self._relisted = 0.0

    def since_last_call(self, now: float) -> Changes:
        """The files that have changed, oldest first. The first call gives every file."""
        suspects = set(self._renamed(now))
        if self._folders[self.root].failing_since is None:  # or else a share's hiccup would be files going
            suspects.update(self._recent, self._next_in_turn())
        changes: Changes = {}
        for path in suspects:
            if (stamp := stamp_of(path)) != self._files.get(path):
                changes[path] = stamp
            if stamp:
                self._files[path] = stamp
            else:
                self._files.pop(path, None)
                if listing := self._folders.get(path.parent):  # it may be back before the next listing
                    listing.names.discard(path.name)
        oldest_first = sorted(changes, key=lambda path: (changes[path] or (), path))
        self._recent = [path for path in self._recent if path not in changes]
        self._recent = [*self._recent, *filter(changes.get, oldest_first)][-RECENT:]
        return {path: changes[path] for path in oldest_first}

    def _next_in_turn(self) -> list[Path]:
        paths = list(islice(self._files, IN_TURN))
        for path in paths:
            self._files.move_to_end(path)
        return paths

    def _renamed(self, now: float) -> list[Path]:
        """The wanted files whose names have come or gone."""
        stale = None
        if now - self._relisted > RELISTING_SECONDS:
            stale, self._relisted = min(self._folders.values(), key=lambda each: each.listed), now
        paths, waiting = [], list(self._folders)
        while waiting:
            listing = self._folders[folder := waiting.pop()]
            if (stamp := stamp_of(folder)) != listing.stamp or stamp is None:
                listing.stamp, listing.changed = stamp, now
            elif listing is not stale and not listing.listed < listing.changed + CLOCK_TICK <= now:
                continue
            for path in self._list(folder, listing, now):
                if path.is_dir():
                    waiting += self._adopt(path)
                elif path in self._files or self.wanted(path):
                    paths.append(path)
        return paths

    def _list(self, folder: Path, listing: _Listing, now: float) -> list[Path]:
        try:
            names, listing.failing_since = set(os.listdir(folder)), None  # noqa: PTH208 (five times as quick)
        except OSError as error:
            if folder == self.root or not isinstance(error, FileNotFoundError | NotADirectoryError):
                return self._bear_with(folder, listing, now, error)
            names = set()  # a lot's folder has been cleared away
            self._reals.remove(self._folders.pop(folder).real)
            if outer := self._folders.get(folder.parent):
                outer.names.discard(folder.name)
        different, listing.names, listing.listed = names ^ listing.names, names, now
        return [folder / name for name in different if not name.startswith(".")]

    def _bear_with(self, folder: Path, listing: _Listing, now: float, error: OSError) -> list[Path]:
        listing.stamp, listing.failing_since = None, listing.failing_since or now
        if now - listing.failing_since > PATIENCE_SECONDS:
            raise PartsightError(f"{folder} cannot be listed ({error.strerror}). Check it, and its drive.")
        return []

    def _adopt(self, folder: Path) -> list[Path]:
        """Start to follow a folder, and give it if it is new. Links are followed, each folder once."""
        real, depth = folder.resolve(), len(folder.parts) - len(self.root.parts)
        known = real in self._reals or folder in self._folders
        if known or depth > MAX_FOLDER_DEPTH or folder.name.lower() in SYSTEM_FOLDERS:
            return []
        self._folders[folder] = _Listing(real)
        self._reals.add(real)
        return [folder]
