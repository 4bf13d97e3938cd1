"""What a reference costs `inspect` in time.

    python -m benchmarks.verdicts.reference_cost PAIRED_MODEL PLAIN_MODEL REFERENCES GOOD

The two models learnt the same data, with references and without. Each good piece is decoded already and
meets its own reference alone, which is prepared already, as on a line. Run nothing else meanwhile.
"""

from pathlib import Path

import numpy as np

from benchmarks.common.markdown import header, row
from benchmarks.common.rule_files import forbid_all
from benchmarks.common.script import parser_for, workplace
from benchmarks.common.stopwatch import milliseconds
from partsight import load, load_inspector
from partsight.images import find_images, read_rgb

TIMED = 40


def main() -> None:
    parser = parser_for(__doc__)
    for name in "paired_model", "plain_model", "references", "good":
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    detector, good = load(options.paired_model, reference=options.references), find_images(options.good)
    with workplace() as scratch:
        rules = forbid_all(options.paired_model, scratch)
        plain, times = load_inspector(options.plain_model, rules), []
        for rgb in map(read_rgb, good[:: max(1, len(good) // TIMED)]):
            reference = detector.locate(rgb).reference
            (file := scratch / Path(reference.name).name).write_bytes(reference.content)
            for inspector in plain, load_inspector(options.paired_model, rules, reference=file):
                inspector.inspect(rgb)
                times.append(milliseconds(inspector.inspect, rgb))
    header("Without, ms", "With a reference, ms")
    row(np.median(times[::2]), np.median(times[1::2]))


if __name__ == "__main__":
    main()
