"""Adding to a history. Whatever a method has done is on the disk when it returns."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from partsight.errors import PartsightError
from partsight.inspection.record import Entry, Mark, Piece
from partsight.station.history.pictures import Picture, Pictures
from partsight.station.history.reading import VALUE_NAMES, History, as_piece, fold
from partsight.station.history.schema import DATABASE, PATIENCE_SECONDS, limit_journal, open_database, size_of
from partsight.station.history.statistics import count_in
from partsight.station.history.trigger import NotRecorded, Trigger

LOCK = "station.lock"


class Recorder(History):
    """A history, held by the one station that writes it."""

    def __init__(self, folder: Path, budget: float, *, forgets: bool = False) -> None:
        """One that `forgets` drops its oldest verdicts too, once they take half of the budget."""
        self._forgets = forgets
        self.folder, self._lock = folder.absolute(), threading.Lock()
        self._file, self._failed = self.folder / DATABASE, False
        with ExitStack() as stack:
            stack.enter_context(closing(_claim(self.folder)))
            self._database = stack.enter_context(closing(open_database(self._file, create=True)))
            self._identity = self._file.stat().st_ino
            self.pictures = Pictures(self.folder, self._database, limit_journal(self._database, budget))
            with self._writing() as database:
                self.pictures.remove_orphans(_next_number(database))
                self.pictures.make_room(0)
            self._opened = stack.pop_all()

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    def add(
        self,
        entry: Entry,
        picture: Picture | None = None,
        *,
        answers: Trigger | None = None,
        also: Callable[[Piece], None] = lambda piece: None,
    ) -> Piece:
        """If `also` fails, the piece is not recorded."""
        with self._writing() as database:
            number, record = insert(database, entry)
            if answers:
                database.execute(
                    "DELETE FROM unanswered WHERE (link, number, time) = (?, ?, ?)",
                    (answers.link, answers.number, answers.time),
                )
            if self._forgets:
                self._forget(database, before=number)
            if not picture:  # the verdicts grow too
                self.pictures.make_room(0)
            piece = as_piece(number, record, None, self._keep(number, picture))
            also(piece)
        return piece

    def mark(self, piece: int, mark: Mark | None, picture: Picture | None = None) -> Piece | None:
        """`picture` is kept if the piece has none yet."""
        if mark not in (None, *get_args(Mark)):
            raise PartsightError(f"A piece is marked 'good' or 'faulty', not {mark!r}.")
        if found := self.get(piece):
            with self._writing() as database:
                database.execute("UPDATE pieces SET mark = ? WHERE id = ?", (mark, piece))
                if mark and not database.execute("SELECT 1 FROM pictures WHERE id = ?", (piece,)).fetchone():
                    self._keep(piece, picture)
        return found and self.get(piece)

    def remember(self, key: str, value: Any, *, awaiting: Trigger | None = None) -> None:
        """Keep a value for the next start, and with it a trigger that has no answer yet."""
        with self._writing() as database:
            database.execute("REPLACE INTO state VALUES (?, ?)", (key, json.dumps(value)))
            if awaiting:
                database.execute(
                    "INSERT INTO unanswered VALUES (:link, :number, :job, :time)", vars(awaiting)
                )

    def check(self) -> None:
        """Raise `NotRecorded` if it is gone, or another program holds it. Nothing is written."""
        with self._writing():
            pass

    def unanswered(self) -> list[Trigger]:
        with self._reading() as database:
            return [Trigger(*row) for row in database.execute("SELECT * FROM unanswered ORDER BY rowid")]

    def has_file(self, name: str, written_at: str) -> bool:
        """Whether this version of a watched file was recorded."""
        with self._lock:
            query = "SELECT 1 FROM files WHERE written_at = ? AND name = ?"
            return bool(self._database.execute(query, (written_at, _storable(name))).fetchone())

    def _forget(self, database: sqlite3.Connection, before: int) -> None:
        """The sums of their minutes stay."""
        query = "SELECT id FROM pieces WHERE mark IS NULL AND id < ? ORDER BY id LIMIT 1"
        while size_of(database, spare=False) > self.pictures.budget / 2 and (
            oldest := database.execute(query, (before,)).fetchone()
        ):
            self.pictures.remove(*oldest)
            for table in "pieces", "records":
                database.execute(f"DELETE FROM {table} WHERE id = ?", oldest)

    def _keep(self, piece: int, picture: Picture | None) -> bool:
        return picture is not None and self.pictures.keep(piece, picture, json.dumps(picture.overlay))

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                # SQLite would go on writing to a deleted file, which nobody could ever read.
                if not self._file.is_file() or self._file.stat().st_ino != self._identity:
                    raise sqlite3.OperationalError("it was moved or deleted; restart the station")
                # Once it is known to be held, to wait for it again would only delay each PLC's 3.
                patience = 0 if self._failed else round(1000 * PATIENCE_SECONDS)
                self._database.execute(f"PRAGMA busy_timeout = {patience}")
                with self._database:
                    self._database.execute("BEGIN IMMEDIATE")
                    if self._failed:
                        self.pictures.remove_orphans(_next_number(self._database))
                    yield self._database
                self._failed = False
            except BaseException as error:
                self.pictures.used, self._failed = None, True
                if isinstance(error, sqlite3.Error | OSError):
                    raise NotRecorded(f"The history in {self.folder} cannot be written ({error}).") from error
                raise


def insert(database: sqlite3.Connection, entry: Entry) -> tuple[int, str]:
    """The piece's number, and its record as it is stored."""
    number, record = _next_number(database), _storable(json.dumps(entry, ensure_ascii=False))
    entry = json.loads(record)
    time, name = datetime.fromisoformat(entry["inspected_at"]).timestamp(), entry.get("image", "")
    database.execute(
        "INSERT INTO pieces VALUES (?, ?, ?, ?, NULL, ?)",
        (number, time, entry["job"], entry["verdict"], fold(name)),
    )
    database.execute("INSERT INTO records VALUES (?, ?)", (number, record))
    if written_at := entry.get("written_at"):
        database.execute("INSERT OR IGNORE INTO files VALUES (?, ?)", (written_at, name))
    count_in(database, number, time, entry)
    _note_value_names(database, entry)
    return number, record


def _note_value_names(database: sqlite3.Connection, entry: Entry) -> None:
    """So that an export can write its header without reading every record first."""
    stored = database.execute("SELECT value FROM state WHERE key = ?", (VALUE_NAMES,)).fetchone()
    by_job = json.loads(stored[0]) if stored else {}
    known = by_job.setdefault(str(entry["job"]), [])
    if new := [name for name in entry.get("values", ()) if name not in known]:
        known += new
        database.execute("REPLACE INTO state VALUES (?, ?)", (VALUE_NAMES, json.dumps(by_job)))


def _next_number(database: sqlite3.Connection) -> int:
    return (database.execute("SELECT max(id) FROM pieces").fetchone()[0] or 0) + 1


def _storable(text: str) -> str:
    """A file's name need not be Unicode."""
    return text.encode(errors="replace").decode()


def _claim(folder: Path) -> sqlite3.Connection:
    """SQLite's file lock is the same on every system, and ends with the process however that ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / LOCK, timeout=0, isolation_level=None, check_same_thread=False)
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise PartsightError(f"Another station is using {folder}. Give each its own history.") from error
        raise PartsightError(f"{folder} cannot hold a history ({error}). Choose another folder.") from error
    return lock
