"""The history's pictures: plain files, of which the oldest give way when the budget is spent."""

import os
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from partsight.station.history.schema import size_of

FOLDER = "pictures"
PER_FOLDER = 1000  # pieces
RESERVE = 200_000_000  # bytes of the disk that are left for verdicts, whatever the budget says


class Picture(NamedTuple):
    content: bytes
    suffix: str
    overlay: Any = None  # JSON: what is drawn on it


class Pictures:
    """Each method runs inside a transaction of its caller's."""

    def __init__(self, folder: Path, database: sqlite3.Connection, budget: float) -> None:
        self.folder, self.database, self.budget = folder, database, budget
        self.warning: str | None = None
        self.used: int | None = None  # None when it must be counted again

    def keep(self, piece: int, picture: Picture, overlay: str) -> bool:
        """A picture that finds no room is a warning, and never costs the verdict."""
        size, file = len(picture.content), f"{self._place(piece)}/{piece}{picture.suffix}"
        try:
            if not self.make_room(size):
                self.warning = (
                    "Pictures are no longer kept: verdicts and marked pictures fill the history's budget or "
                    "its disk. Raise history_gb, or export the history and begin a new one."
                )
                return False
            _write(self.folder / file, picture.content)
        except OSError as error:
            self.warning = f"A picture could not be kept in {self.folder} ({error.strerror})."
            with suppress(OSError):
                (self.folder / file).unlink()
            return False
        self.database.execute("INSERT INTO pictures VALUES (?, ?, ?, ?)", (piece, file, size, overlay))
        self.used, self.warning = self._used() + size, None
        return True

    def make_room(self, size: int) -> bool:
        """Remove the oldest pictures that nobody has marked, unless even all of them would not do."""
        over = self._used() + size_of(self.database) - self.budget
        lacking = over + size
        if size and shutil.disk_usage(self.folder).free - size < RESERVE:
            lacking = max(lacking, size)
        if lacking <= 0:
            return True
        oldest = self._oldest(lacking)
        enough = sum(length for _, length in oldest) >= lacking
        for piece, _ in oldest if enough else self._oldest(over):
            self.remove(piece)
        return enough

    def remove(self, piece: int) -> None:
        query = "SELECT file, bytes FROM pictures WHERE id = ?"
        for file, length in self.database.execute(query, (piece,)).fetchall():
            (self.folder / file).unlink(missing_ok=True)
            with suppress(OSError):
                (self.folder / file).parent.rmdir()
            self.used = self._used() - length
            self.database.execute("DELETE FROM pictures WHERE id = ?", (piece,))

    def remove_orphans(self, piece: int) -> None:
        """A kill or a fault can leave the picture of a piece that has no record, whose number is reused."""
        for path in (self.folder / self._place(piece)).glob(f"{piece}.*"):
            path.unlink()

    def _oldest(self, size: float) -> list[tuple[int, int]]:
        found = []
        rows = self.database.execute(
            "SELECT id, bytes FROM pictures CROSS JOIN pieces USING (id) WHERE mark IS NULL ORDER BY id"
        )
        while size > 0 and (row := rows.fetchone()):
            found.append(row)
            size -= row[1]
        rows.close()
        return found

    def _used(self) -> int:
        if self.used is None:
            self.used = int(self.database.execute("SELECT total(bytes) FROM pictures").fetchone()[0])
        return self.used

    @staticmethod
    def _place(piece: int) -> str:
        return f"{FOLDER}/{piece // PER_FOLDER}"


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
