"""Yield, causes and drift over a span of time, from sums that are kept for each minute."""

import math
import sqlite3
from datetime import UTC, datetime
from typing import Any, TypedDict

from partsight.inspection.record import VERDICTS, Entry

Step = TypedDict(
    "Step",
    {
        "start": str,
        "seconds": int,
        "counts": dict[str, int],
        "yield": float | None,  # percent of all pieces
        "score": float | None,  # the mean of those that passed, which creeps up before any fails
        "highest_score": float | None,
        "confidence": float | None,  # the mean score of the detections
    },
)
Statistics = TypedDict(
    "Statistics",
    {"counts": dict[str, int], "yield": float | None, "causes": list[dict[str, Any]], "steps": list[Step]},
)
SPAN = "minute >= :first AND minute < :end AND (:job IS NULL OR job = :job)"


def count_in(database: sqlite3.Connection, piece: int, time: float, entry: Entry) -> None:
    place, passed = (int(time // 60), entry["job"]), entry["verdict"] == "pass"
    score = entry.get("score") if passed else None
    confidences = [each["score"] for each in entry.get("detections", ())]
    database.execute(
        """INSERT INTO minutes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        last_id = excluded.last_id, passed = passed + excluded.passed, failed = failed + excluded.failed,
        uninspected = uninspected + excluded.uninspected, scores = scores + excluded.scores,
        score_sum = score_sum + excluded.score_sum,
        highest_score = max(highest_score, excluded.highest_score),
        detections = detections + excluded.detections,
        confidence_sum = confidence_sum + excluded.confidence_sum""",
        (
            *(*place, piece, piece),
            *(entry["verdict"] == verdict for verdict in VERDICTS),
            *(score is not None, score or 0, score or 0, len(confidences), sum(confidences)),
        ),
    )
    database.executemany(
        "INSERT INTO causes VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1",
        [(*place, cause) for cause in set(entry.get("causes", ()))],
    )


def summarise(
    database: sqlite3.Connection, since: datetime | None, until: datetime | None, job: int | None, steps: int
) -> Statistics:
    oldest, newest = database.execute(
        "SELECT (SELECT min(minute) FROM minutes), (SELECT max(minute) FROM minutes)"
    ).fetchone()
    first = int(since.timestamp() // 60) if since else oldest
    end = math.ceil(until.timestamp() / 60) if until else newest and newest + 1
    if first is None or end is None or end < first:
        first = end = 0
    width = max(1, math.ceil((end - first) / steps))
    span = {"first": first, "end": end, "job": job, "width": width}
    rows = database.execute(
        f"""SELECT (minute - :first) / :width, sum(passed), sum(failed), sum(uninspected), sum(scores),
        sum(score_sum), max(highest_score), sum(detections), sum(confidence_sum)
        FROM minutes WHERE {SPAN} GROUP BY 1""",
        span,
    )
    sums = {row[0]: row[1:] for row in rows}
    series = [
        _step(minute, min(width, end - minute), sums.get(index, (0,) * 8))
        for index, minute in enumerate(range(first, end, width))
    ]
    counts: dict[str, int] = {name: sum(step["counts"][name] for step in series) for name in VERDICTS}
    causes = database.execute(
        f"SELECT cause, sum(count) FROM causes WHERE {SPAN} GROUP BY 1 ORDER BY 2 DESC, 1", span
    )
    return {
        "counts": counts,
        "yield": _yield(counts),
        "causes": [{"cause": cause, "count": count} for cause, count in causes],
        "steps": series,
    }


def _step(minute: int, minutes: int, sums: tuple[Any, ...]) -> Step:
    counts: dict[str, int] = dict(zip(VERDICTS, sums[:3], strict=True))
    scores, score_sum, highest, detections, confidence_sum = sums[3:]
    return {
        "start": datetime.fromtimestamp(60 * minute, UTC).isoformat(),
        "seconds": 60 * minutes,
        "counts": counts,
        "yield": _yield(counts),
        "score": score_sum / scores if scores else None,
        "highest_score": highest if scores else None,
        "confidence": confidence_sum / detections if detections else None,
    }


def _yield(counts: dict[str, int]) -> float | None:
    return 100 * counts["pass"] / total if (total := sum(counts.values())) else None
