"""The time of each query on a long history.

python -m benchmarks.station.history_queries [--pieces 1000000] [--keep DIR]
"""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for, workplace
from benchmarks.common.stopwatch import milliseconds
from benchmarks.station.made_up_history import fill_history
from partsight.station.history import History
from partsight.station.history.schema import DATABASE


def look_back(pieces: int, keep: Path | None) -> None:
    with workplace(keep) as folder:
        if not (folder / DATABASE).exists():
            fill_history(folder, pieces)
        history, now = History(folder), datetime.now(UTC)
        searches: dict[str, dict[str, Any]] = {
            "newest pieces": {},
            "the oldest, by name": {"name": "sn-00000001"},
            "a name that is not there": {"name": "SN-X"},
            "a verdict that is not there": {"verdict": "uninspected"},
            "marked pieces": {"mark": "any"},
            "fails of one job, days ago": {"verdict": "fail", "job": 2, "until": now - timedelta(days=9)},
            "everything at once, finding nothing": {
                "name": "png",
                "job": 1,
                "verdict": "uninspected",
                "since": now - timedelta(days=99),
            },
        }
        calls = {name: lambda wanted=wanted: history.search(**wanted) for name, wanted in searches.items()}
        calls["a shift's statistics"] = lambda: history.statistics(now - timedelta(hours=8), now)
        calls["statistics of all"] = history.statistics
        header(f"{pieces:,} pieces in {(folder / DATABASE).stat().st_size / 1e6:.0f} MB", "Slowest of 3, ms")
        for name, call in calls.items():
            row(name, max(milliseconds(call) for _ in range(3)))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--pieces", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="a folder for the filled history, to use it again")
    options = parser.parse_args()
    look_back(options.pieces, options.keep)


if __name__ == "__main__":
    main()
