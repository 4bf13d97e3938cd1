"""Which spoilt frames a model with classes lets pass, and what its checks cost in time.

    python -m benchmarks.verdicts.spoilt_frames DATA SETS [--keep DIR] [--sets bolts pcb] [--count 25]

The rules allow any number of each class, so only an anomaly or an unusable frame holds a piece back.
Other scenes are test images of the other four sets, and photographs of `voc100`.
"""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.common.bench import Bench, bench_parser, open_bench
from benchmarks.common.markdown import header, row, tally
from benchmarks.common.rule_files import allow_all
from benchmarks.common.stopwatch import milliseconds
from benchmarks.inputs.spoil import evenly, spoil_folder, unusable_frames
from partsight import load_inspector
from partsight.images import find_images, read_rgb

NAMES = "bolts", "pcb", "screws", "bccd", "fasteners"
HIDING, WRONG_FORMATS = ("card", "cloth", "half-out-of-view"), ("grey", "bayer")
COLUMNS = (
    "Ordinary held",
    "Unusable judged",
    "Other scenes passed",
    "Hidden passed",
    "Grey or Bayer passed",
    "`inspect`, `detect`, ms",
)


def other_scenes(bench: Bench, name: str) -> list[Path]:
    tests = (find_images(bench.path(f"{other}/test")) for other in NAMES if other != name)
    return [path for paths in tests for path in evenly(paths, 5)] + find_images(bench.path("voc100/images"))[
        -20:
    ]


def cells(bench: Bench, name: str, model: Path, count: int) -> tuple[str, ...]:
    inspector, test = load_inspector(model, allow_all(model, bench.scratch)), bench.path(f"{name}/test")
    paths, spoilt = find_images(test), spoil_folder(test, bench.scratch / name, count)
    unusable = (frame for path in evenly(paths, 5) for frame in unusable_frames(path, bench.scratch))
    first = read_rgb(paths[0])
    scenes = (cv2.resize(read_rgb(path), first.shape[1::-1]) for path in other_scenes(bench, name))

    def passes(kinds: tuple[str, ...]) -> str:
        return tally(inspector.inspect(path).passed for kind in kinds for path in spoilt[kind])

    jobs = inspector.inspect, inspector.detector.detect
    times = [[milliseconds(job, path) for job in jobs] for path in 2 * paths[:count]]
    return (
        tally(not inspector.inspect(path).passed for path in paths),
        tally(inspector.inspect(frame).verdict != "uninspected" for frame in unusable),
        tally(inspector.inspect(scene).passed for scene in scenes),
        passes(HIDING),
        passes(WRONG_FORMATS) if np.ptp(first, axis=2).any() else "It is grey",
        ", ".join(f"{ms:.1f}" for ms in np.median(times, axis=0)),
    )


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--count", type=int, default=25, help="photographs to spoil in each way")
    options = parser.parse_args()
    with open_bench(options) as bench:
        models = bench.models(options.sets)
        header("Set", *COLUMNS)
        for name, model in models.items():
            row(name, *cells(bench, name, model, options.count))


if __name__ == "__main__":
    main()
