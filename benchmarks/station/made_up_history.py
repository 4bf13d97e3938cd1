"""A station's history, filled with made-up records."""

import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from partsight.station.history.schema import DATABASE, open_database
from partsight.station.history.writing import insert


def fill_history(folder: Path, count: int) -> None:
    """A piece a second up to now, in four jobs, of which one in thirty fails and one in 10,000 is marked."""
    rng, start = random.Random(0), datetime.now(UTC) - timedelta(seconds=count)
    boxes = [{"label": "nut", "score": 0.912345, "box": [101.25, 202.5, 133.75, 240.25]}] * 4
    folder.mkdir(parents=True, exist_ok=True)
    with closing(open_database(folder / DATABASE, create=True)) as database:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN")
        for number in range(count):
            failed = rng.random() < 1 / 30
            entry: Any = {
                "image": f"lot-{number // 5000:04}/SN-{number:08}.png",
                "verdict": "fail" if failed else "pass",
                "reasons": [f"bolt: found {failed:d}, expected none"],
                "width": 800,
                "height": 600,
                "detections": boxes,
                "inspected_at": (start + timedelta(seconds=number)).isoformat(),
                "model_sha256": "0" * 64,
                "rules_sha256": "1" * 64,
                "cause": int(failed),
                "causes": [f"rule {rng.randrange(5)}"] * failed,
                "score": failed + rng.random(),
                "job": 1 + number // 20_000 % 4,
            }
            insert(database, entry)
        database.executescript(
            "UPDATE pieces SET mark = 'good' WHERE id % 10000 = 0; PRAGMA journal_mode = WAL"
        )
