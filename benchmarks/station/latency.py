"""The time from a frame's file to the Modbus register, beside `inspect` in Python.

    python -m benchmarks.station.latency MODEL FOLDER [--triggers 300]

It needs libmodbus. Run nothing else meanwhile.
"""

import os
import time
from collections import Counter
from pathlib import Path

import numpy as np

import partsight
from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for
from benchmarks.common.stopwatch import milliseconds
from benchmarks.station.rig import running_rig
from partsight.images import find_images

TRIGGERS = 300


def latency(model: Path, folder: Path, triggers: int) -> None:
    """Each frame is timed both ways in turn, so that the machine's moods hit both alike."""
    model, images = model.absolute(), [path.absolute() for path in find_images(folder)]
    jobs = f"[[job]]\nnumber = 1\nmodel = '{model}'\nrules = 'rules.toml'"
    rules = f"[[rule]]\nlabel = '{partsight.load(model).classes[0]}'\nmax = 0"
    with running_rig("modbus", jobs=jobs, rules=rules) as station:
        inspector, times, verdicts = partsight.load_inspector(model, "rules.toml"), [], Counter()
        for number in range(1, triggers + 11):
            image = images[number % len(images)]
            (draft := Path("camera/frame.part")).write_bytes(image.read_bytes())
            time.sleep(0.05)  # for the other process's threads to stop spinning
            direct = milliseconds(inspector.inspect, image)
            time.sleep(0.05)
            station.trigger(1, number)
            os.utime(draft)
            began = time.perf_counter()
            draft.replace(f"camera/{number}{image.suffix}")
            for _ in range(10_000):
                if (read := station.plc.read())[1] == number and read[2]:
                    break
                time.sleep(0.001)
            times.append((direct, 1000 * (time.perf_counter() - began)))
            verdicts[read[2]] += 1
    direct, through = np.percentile(times[10:], [50, 99], axis=0).T
    header("ms", "Median", "99th percentile")
    for name, figures in {"inspect": direct, "file to register": through, "more": through - direct}.items():
        row(name, *map(float, figures))
    print(f"\nOf {verdicts.total()} pieces, {verdicts[1]} passed and {verdicts[2]} failed.")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--triggers", type=int, default=TRIGGERS)
    options = parser.parse_args()
    latency(options.model, options.folder, options.triggers)


if __name__ == "__main__":
    main()
