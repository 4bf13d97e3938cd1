"""Whether named regions follow the piece: which screws of the `panel` set are called missing.

    python -m benchmarks.verdicts.named_regions DATA SETS [--keep DIR] [--turns 0 1 2]

The model learns from panel/labelled, which shows no empty hole.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.common.bench import Bench, bench_parser, open_bench
from benchmarks.common.markdown import header, row
from partsight import Inspection, load_inspector
from partsight.boxes import centres, sides
from partsight.data.reading import read_dataset
from partsight.images import find_images, read_rgb

# In the order of the digits of a file's name, where 0 is a missing screw.
NAMES = ("top left screw", "top right screw", "bottom left screw", "bottom right screw")


def write_rules(boxes: np.ndarray, file: Path) -> Path:
    """A region around each labelled screw, half as wide again as its box."""
    middles, reach = centres(boxes), 0.75 * sides(boxes)
    is_right, is_low = (middles > middles.mean(axis=0)).T
    regions = np.hstack([middles - reach, middles + reach]).round()[np.argsort(2 * is_low + is_right)]
    file.write_text(
        "".join(
            f'[[rule]]\nname = "{name}"\nlabel = "screw"\ncount = 1\nregion = {region}\n\n'
            for name, region in zip(NAMES, regions.tolist(), strict=True)
        )
    )
    return file


def outcome(path: Path, result: Inspection) -> str:
    missing = {name for name, digit in zip(NAMES, path.stem[-4:], strict=True) if digit == "0"}
    if not missing:
        return "good passed" if result.passed else "good held"
    if result.verdict == "uninspected":
        return "uninspected"
    return "exact" if set(result.causes) & set(NAMES) == missing else "wrong"


def measure(bench: Bench, reference_number: int, quarter_turns: list[int]) -> None:
    model, test = bench.model("panel-screws"), find_images(bench.path("panel/test"))
    reference = read_dataset(bench.path("panel/labelled")).samples[reference_number]
    rules = write_rules(reference.boxes, bench.scratch / "regions.toml")
    inspector = load_inspector(model, rules, reference=reference.path)

    header("Turned by", "Named exactly", "Uninspected", "Named wrongly, or passed", "Good blocks passed")
    for turns in quarter_turns:
        counts = Counter(outcome(path, inspector.inspect(np.rot90(read_rgb(path), turns))) for path in test)
        good = f"{counts['good passed']} of {counts['good passed'] + counts['good held']}"
        row(90 * turns, counts["exact"], counts["uninspected"], counts["wrong"], good)


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--reference", type=int, default=0, help="which labelled photograph")
    parser.add_argument("--turns", type=int, nargs="+", default=[0, 1, 2], help="quarter turns")
    options = parser.parse_args()
    with open_bench(options) as bench:
        measure(bench, options.reference, options.turns)


if __name__ == "__main__":
    main()
