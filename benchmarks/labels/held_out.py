"""Show that the validation split keeps photographs apart, and keeps different pieces separate.

    python -m benchmarks.labels.held_out DATA

DATA holds bolts/train, screws/train, pcb/train, bccd/train and fasteners/train.
The exit status is 1 if a photograph or neighbouring frame leaks, or a set collapses into few groups.
"""

import re
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for
from partsight.data.dataset import Dataset
from partsight.data.reading import read_dataset
from partsight.data.splitting import TrainingSplit, split_for_training
from partsight.data.splitting.groups import find_groups

SETS = ("bolts", "screws", "pcb", "bccd", "fasteners")


def uploads(dataset: Dataset) -> set[str]:
    """The publishers' own word for which images are one photograph."""
    return {re.sub(r"\.rf\..*", "", sample.path.name) for sample in dataset.samples}


def beside_training(dataset: Dataset, split: TrainingSplit) -> int:
    """Validation images whose previous or next file is trained on."""
    place = {path: number for number, path in enumerate(sorted(sample.path for sample in dataset.samples))}
    trained = {place[sample.path] for sample in split.train.samples}
    return sum(bool({place[it.path] - 1, place[it.path] + 1} & trained) for it in split.val.samples)


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()

    rows, failed = [], False
    for name in SETS:
        dataset = read_dataset(arguments.data / name / "train")
        groups = find_groups(dataset)
        copies = Counter(groups.photograph.tolist())
        start = time.perf_counter()
        splits = [split_for_training(dataset, seed=seed) for seed in range(arguments.seeds)]
        seconds = (time.perf_counter() - start) / len(splits)

        leaks = sum(len(uploads(split.train) & uploads(split.val)) for split in splits)
        failed |= leaks > 0 or len(copies) < 0.5 * len(uploads(dataset))
        print(f"{name}: {' '.join(splits[0].account)}")
        if name == "fasteners":
            # The last frame of one video may lie beside the first of another, which gives nothing away.
            beside = [beside_training(dataset, split) for split in splits]
            print(f"  Validation frames whose neighbouring file is trained on, by seed: {beside}")
            failed |= max(beside) > 0.1 * len(splits[0].val)
        rows.append(
            [
                name,
                len(dataset),
                len(copies),
                max(copies.values()),
                len(groups.videos),
                leaks,
                f"{seconds:.1f}",
            ]
        )
    header("Set", "Images", "Photographs", "Most copies", "Videos", "On both sides", "Seconds")
    for cells in rows:
        row(*cells)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
