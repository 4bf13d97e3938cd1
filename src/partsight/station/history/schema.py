"""The history's database, and its format. Every later release must open what this one wrote."""

import sqlite3
from pathlib import Path

from partsight.errors import PartsightError

DATABASE = "history.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"PSHI")
MOST_JOURNAL = 5_000_000  # bytes
SLACK = 100_000  # bytes, for that log's index and for the transaction that fills it
PATIENCE_SECONDS = 1.0  # for another program that writes to it

# `pieces` is narrow, so that a search reads a million rows in a blink. `minutes` and `causes` are sums of
# it, so that a shift's statistics take as long on a fast line as on a slow one.
TABLES = """
CREATE TABLE pieces (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, job INTEGER NOT NULL, verdict TEXT NOT NULL, mark TEXT,
    folded_name TEXT NOT NULL
);
CREATE INDEX marked ON pieces (id) WHERE mark IS NOT NULL;
CREATE TABLE records (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE pictures (id INTEGER PRIMARY KEY, file TEXT NOT NULL, bytes INTEGER NOT NULL, overlay TEXT);
CREATE TABLE minutes (
    minute INTEGER, job INTEGER, first_id INTEGER, last_id INTEGER,
    passed INTEGER, failed INTEGER, uninspected INTEGER,
    scores INTEGER, score_sum REAL, highest_score REAL, detections INTEGER, confidence_sum REAL,
    PRIMARY KEY (minute, job)
) WITHOUT ROWID;
CREATE TABLE causes (
    minute INTEGER, job INTEGER, cause TEXT, count INTEGER, PRIMARY KEY (minute, job, cause)
) WITHOUT ROWID;
CREATE TABLE files (written_at TEXT, name TEXT, PRIMARY KEY (written_at, name)) WITHOUT ROWID;
CREATE TABLE unanswered (link TEXT, number INTEGER, job INTEGER, time REAL);
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
"""


def connect(path: Path, *, create: bool = False) -> sqlite3.Connection:
    if not create and not path.is_file():
        raise PartsightError(f"{path.parent} is not a history: it has no {DATABASE}. Give a station's.")
    database = sqlite3.connect(path, timeout=PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA synchronous = FULL")  # or a power cut takes the last verdicts with it
    return database


def open_database(path: Path, *, create: bool) -> sqlite3.Connection:
    try:
        database = connect(path, create=create)
        try:
            _prepare(database, path, create)
        except BaseException:
            database.close()
            raise
    except sqlite3.Error as error:
        raise PartsightError(
            f"{path} cannot be opened ({error}), and is left as it is. Check the disk and the permissions, "
            "or move the folder away to begin a new history."
        ) from error
    return database


def _prepare(database: sqlite3.Connection, path: Path, create: bool) -> None:
    if create and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        database.executescript(
            f"BEGIN; {TABLES} PRAGMA application_id = {APPLICATION_ID}; "
            f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
        )
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise PartsightError(f"{path} is another program's, and is left as it is. Choose another folder.")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise PartsightError(
            f"{path} has format version {version}, and this Partsight reads up to {FORMAT_VERSION}. "
            "Upgrade Partsight."
        )
    if create:
        database.execute("PRAGMA journal_mode = WAL")  # so that no search holds a verdict up


def size_of(database: sqlite3.Connection, *, spare: bool = True) -> int:
    """In bytes, with or without the pages that deleted rows have left for new ones."""
    page, pages, free = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_size", "page_count", "freelist_count")
    )
    return page * (pages if spare else pages - free)


def limit_journal(database: sqlite3.Connection, budget: float) -> float:
    """Keep the write-ahead log to a small part of a budget, and return what is left of that."""
    size = int(min(MOST_JOURNAL, budget / 10))
    database.execute(f"PRAGMA journal_size_limit = {size}")
    database.execute(f"PRAGMA wal_autocheckpoint = {max(1, size // 5000)}")  # pages of 4 kB
    return budget - size - SLACK
