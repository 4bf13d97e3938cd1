"""Measure the figures of the README again, and print them as Markdown tables.

    python -m benchmarks.readme DATA SETS --keep DIR [--only PART...]

A model that is already in DIR is used, and the others are trained into it. Every figure is measured anew.
Run nothing else meanwhile: training follows the clock. docs/benchmarks/running.md describes the data sets.
"""

import sys

from benchmarks.common.bench import Bench, bench_parser, open_bench
from benchmarks.common.processes import partsight
from benchmarks.common.script import Missing, require
from benchmarks.detector import accuracy, speed
from benchmarks.verdicts import circuit_boards, good_pieces, patchcore
from partsight.images import find_images


def frame_times(bench: Bench) -> None:
    frame = find_images(bench.path("bolts/test"))[0]
    speed.measure(frame, [bench.model("bolts"), bench.model("bolts-fast")])


def deep_pcb(bench: Bench) -> None:
    circuit_boards.measure(bench, ("pcb", "pcb-paired"))


def station(bench: Bench) -> None:
    require("asyncua", "paho", "pymodbus", "pytest")
    from benchmarks.station import latency, soak

    if not soak.soak("modbus", soak.TRIGGERS):
        sys.exit("The station gave a wrong answer.")
    demo = bench.keep / "demo"
    if (demo / "model" / "model.json").exists():
        bench.announce_kept(demo / "model")
    else:
        partsight("demo", "--out", demo)
    latency.latency(demo / "model", demo / "data" / "JPEGImages", latency.TRIGGERS)


PARTS = {
    "good-pieces": ("Good pieces alone, and with 20 faulty ones", good_pieces.measure_both),
    "patchcore": ("Beside PatchCore", patchcore.measure),
    "boxes": ("Boxes", accuracy.measure),
    "speed": ("A full-HD frame, beside YOLO26n", frame_times),
    "circuit-boards": ("Circuit boards, without a reference and with one", deep_pcb),
    "station": ("A station", station),
}


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    with open_bench(options) as bench:
        for title, measure in map(PARTS.get, options.only):
            print(f"\n## {title}", flush=True)
            try:
                measure(bench)
            except Missing as missing:
                print(f"\nThis part is not measured. {missing}", flush=True)


if __name__ == "__main__":
    main()
