"""Looking back. Any number of programs may, while the station runs."""

import json
import os
import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from partsight.errors import PartsightError
from partsight.inspection.record import Mark, Piece, Verdict
from partsight.station.history.schema import DATABASE, connect, open_database
from partsight.station.history.statistics import Statistics, summarise
from partsight.station.settings import read_settings

PAGE = 1000
VALUE_NAMES = "value names"  # in the state: for each job, those of all its records so far
LARGEST = 2**63 - 1  # of SQLite's integers


class Filter(TypedDict, total=False):
    name: str | None  # any part of it, in any case
    verdict: Verdict | None
    job: int | None
    mark: Mark | Literal["any"] | None
    since: datetime | None  # without a time zone, it is local
    until: datetime | None  # not included


CONDITIONS = {
    "name": "instr(folded_name, :name)",
    "verdict": "verdict = :verdict",
    "job": "job = :job",
    "mark": "mark IS NOT NULL AND :mark IN (mark, 'any')",
    "since": "time >= :since",
    "until": "time < :until",
}


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name.casefold()).encode(errors="replace").decode()


class History:
    def __init__(self, place: str | os.PathLike[str]) -> None:
        """`place` is a history's folder, or the station.toml that names it."""
        place = Path(place).absolute()
        self.folder = (read_settings(place).history or place) if place.suffix.lower() == ".toml" else place
        open_database(self.folder / DATABASE, create=False).close()

    def get(self, piece: int) -> Piece | None:
        return next(iter(self._select({}, piece, piece, 1)), None)

    def search(self, *, before: int | None = None, limit: int = 50, **wanted: Unpack[Filter]) -> list[Piece]:
        """The newest pieces that match. `before` is the last `piece` of the page before."""
        return self._select(wanted, 0, LARGEST if before is None else before - 1, limit, "DESC")

    def pieces(self, **wanted: Unpack[Filter]) -> Iterator[Piece]:
        """All that match now, oldest first."""
        last = max((piece["piece"] for piece in self.search(limit=1)), default=0)
        page = self._select(wanted, 0, last, PAGE)
        while page:  # in pages, since a long read would let the write-ahead log grow without end
            yield from page
            page = self._select(wanted, page[-1]["piece"] + 1, last, PAGE)

    def value_names(self, job: int | None = None) -> list[str]:
        """The names of all the values that were ever recorded, for one job or for any."""
        by_job = self.recall(VALUE_NAMES) or {}
        names = (name for number in by_job if job in (None, int(number)) for name in by_job[number])
        return list(dict.fromkeys(names))

    def statistics(
        self,
        since: datetime | None = None,
        until: datetime | None = None,
        *,
        job: int | None = None,
        steps: int = 48,
    ) -> Statistics:
        """Of the whole minutes that the span touches, in at most `steps` steps."""
        with self._reading() as database:
            return summarise(database, since, until, job, steps)

    def picture_file(self, piece: int) -> Path | None:
        """The picture as it came, if it is still kept."""
        file = self._one("SELECT file FROM pictures WHERE id = ?", min(abs(piece), LARGEST))
        return self.folder / file if file and (self.folder / file).is_file() else None

    def overlay(self, piece: int) -> Any:
        return json.loads(self._one("SELECT overlay FROM pictures WHERE id = ?", piece) or "null")

    def recall(self, key: str) -> Any:
        """What the station keeps for its next start."""
        return json.loads(self._one("SELECT value FROM state WHERE key = ?", key) or "null")

    def _select(self, wanted: Filter, first: int, last: int, limit: int, order: str = "ASC") -> list[Piece]:
        if unknown := wanted.keys() - CONDITIONS.keys():
            raise TypeError(f"Cannot search by {min(unknown)!r}. Use {', '.join(CONDITIONS)}.")
        given = {key: _stored(key, value) for key, value in wanted.items() if value not in (None, "")}
        first, last = max(first, 0), min(last, LARGEST)
        if first > last:
            return []
        with self._reading() as database:
            if given.keys() & {"since", "until"}:
                # A clock can be set back, so the order of the pieces does not say which lie in the span.
                low, high = database.execute(
                    "SELECT min(first_id), max(last_id) FROM minutes WHERE minute BETWEEN ? AND ?",
                    (given.get("since", 0) // 60, given.get("until", LARGEST) // 60),
                ).fetchone()
                first, last = max(first, low or 0), min(last, high or 0)
            conditions = " AND ".join(["id BETWEEN :first AND :last", *map(CONDITIONS.__getitem__, given)])
            rows = database.execute(
                f"""SELECT id, record, mark, file IS NOT NULL
                FROM (SELECT id, mark FROM pieces WHERE {conditions} ORDER BY id {order} LIMIT :limit)
                JOIN records USING (id) LEFT JOIN pictures USING (id) ORDER BY id {order}""",
                given | {"first": first, "last": last, "limit": limit},
            )
            return [as_piece(*row) for row in rows]

    def _one(self, query: str, *values: object) -> Any:
        with self._reading() as database:
            return (database.execute(query, values).fetchone() or [None])[0]

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(connect(self.folder / DATABASE)) as database:
                database.execute("BEGIN")
                yield database
        except sqlite3.Error as error:
            raise PartsightError(f"The history in {self.folder} cannot be read ({error}).") from error


def as_piece(number: int, record: str, mark: Mark | None, kept: bool) -> Piece:
    piece = json.loads(record) | {"piece": number, "picture_kept": bool(kept)}
    return piece | {"mark": mark} if mark else piece


def _stored(key: str, value: Any) -> Any:
    if isinstance(value, datetime):
        return value.timestamp()
    return fold(value) if key == "name" else value
