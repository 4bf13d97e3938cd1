"""Whether a station's memory grows with the pieces, under the tests' tiny model.

python -m benchmarks.station.memory_growth folder|genicam [--pieces 20000]
"""

from functools import partial
from pathlib import Path

from benchmarks.common.markdown import header, row
from benchmarks.common.processes import resident_mb
from benchmarks.common.script import parser_for
from benchmarks.station.rig import running_rig
from partsight.station.history import History
from tests.inspection.pieces import GOOD, STRAY_BOLT
from tests.station.lines import expose, until

BATCH = 100


def memory(source: str, pieces: int) -> None:
    """Files are deleted once they are judged, and the budget is small, so that pictures give way too."""
    header("Pieces", "Memory, MB", "History, MB")
    with running_rig("genicam" if source == "genicam" else "", "history_gb = 0.03") as station:
        for done in range(BATCH, pieces + 1, BATCH):
            if source == "genicam":
                for number in range(done - BATCH + 1, done + 1):
                    station.trigger(1 + number // 10 % 2, number)
                    station.answer(number)
            else:
                files = [expose((GOOD, STRAY_BOLT)[number % 2]) for number in range(BATCH)]
                until(partial(History("history").get, done))
                for file in files:
                    file.unlink()
            if done % (pieces // 10) == 0:
                disk = sum(file.stat().st_size for file in Path("history").rglob("*.*")) / 1e6
                row(done, resident_mb(station.process.pid), round(disk))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("source", choices=("folder", "genicam"))
    parser.add_argument("--pieces", type=int, default=20_000)
    options = parser.parse_args()
    memory(options.source, options.pieces)


if __name__ == "__main__":
    main()
