"""A detector that sees the reference: what it finds, which pieces pass, and what the reference costs in time.

    python benchmarks/pairs.py MODEL TEST --reference FILE|DIR --good DIR [--damaged DIR] [--plain MODEL]

MODEL comes from `partsight train --reference`. TEST is labelled, and every piece in it is faulty.
`--plain` is a model of the same data without references, against which `inspect` is timed.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
from commands import row, workplace

from partsight import Inspector, load_inspector
from partsight.boxes import iou
from partsight.data.reading import read_dataset
from partsight.images import find_images, read_rgb
from partsight.runtime.model_folder import read_card

MATCH = 0.33  # IoU, as DeepPCB's authors count
TIMED = 40


def verdicts(name: str, counts: Counter[str]) -> None:
    row(name, counts.total(), counts["pass"], counts["fail"], counts["uninspected"])


def milliseconds(model: Path, plain: Path, rules: Path, good: list[Path], inspector: Inspector) -> None:
    """Each piece against its own reference alone, which is prepared already, as on a line."""
    without, times = load_inspector(plain, rules), []
    for path in good[:: max(1, len(good) // TIMED)]:
        rgb = read_rgb(path)
        reference = inspector.detector.locate(rgb).reference
        (file := rules.with_name(Path(reference.name).name)).write_bytes(reference.content)
        pair = []
        for each in without, load_inspector(model, rules, reference=file):
            each.inspect(rgb)
            started = time.perf_counter()
            each.inspect(rgb)
            pair.append(1000 * (time.perf_counter() - started))
        times.append(pair)
    alone, paired = np.median(times, axis=0).tolist()
    print(
        f"inspect takes {alone:.1f} ms alone and {paired:.1f} with a reference: {paired / alone:.2f} times."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("test", type=Path, nargs="?", help="without it, only the time is measured")
    parser.add_argument("--images", type=Path, help="if they are not with the labels")
    parser.add_argument("--reference", type=Path, required=True)
    parser.add_argument("--good", type=Path, required=True)
    parser.add_argument("--damaged", type=Path, nargs="+", default=[], help="folders of unlabelled faults")
    parser.add_argument("--plain", type=Path)
    options = parser.parse_args()
    with workplace(None) as folder:
        rules = folder / "rules.toml"
        rules.write_text(f"[[rule]]\nlabel = {list(read_card(options.model).classes)}\nmax = 0\n")
        inspector = load_inspector(options.model, rules, reference=options.reference)
        if options.plain:
            milliseconds(options.model, options.plain, rules, find_images(options.good), inspector)
    if not options.test:
        return

    counts, found, defects = Counter[str](), 0, 0
    for sample in read_dataset(options.test, images=options.images).samples:
        result = inspector.inspect(sample.path)
        counts[result.verdict] += 1
        boxes = result.detections.boxes[np.array(result.detections.names) != "anomaly"]
        found += int((iou(sample.boxes, boxes) > MATCH).any(axis=1).sum())
        defects += len(sample.boxes)
    print(f"Found {found} of {defects} defects, {100 * found / defects:.2f}%.")
    row("Pieces", "Count", "Pass", "Fail", "Uninspected")
    verdicts("faulty", counts)
    for each in options.good, *options.damaged:
        verdicts(each.name, Counter(inspector.inspect(path).verdict for path in find_images(each)))


if __name__ == "__main__":
    main()
