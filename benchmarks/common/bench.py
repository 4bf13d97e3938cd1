"""Where the data sets are, and the models that are trained on them or kept from an earlier run."""

import argparse
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.common.processes import Cost, model_card, partsight
from benchmarks.common.script import Missing, parser_for, workplace

GOOD_PIECE_SETS = "thread", "sensor", "fabric", "commutator", "spindle", "juice", "bottle", "plate", "panel"
# The arguments of `train` for each model, by its folder's name. A word with a slash is a path in a set.
RECIPES = {
    **{name: f"--good {name}/train/good" for name in GOOD_PIECE_SETS},
    **{name: f"{name}/train" for name in ("bolts", "screws", "bccd", "steel", "fasteners")},
    **{f"{name}-few": f"{name}/few --good {name}/train/good" for name in ("commutator", "spindle")},
    "bolts-fast": "bolts/train --model fast",
    "pcb-plain": "pcb/train",
    "pcb": "pcb/train --good pcb/train-good",
    "pcb-paired": "pcb/train --reference pcb-paired/train-references",
    "boards": "boards/train --good boards/train-good --reference boards/reference.jpg",
    "panel-screws": "panel/labelled --steps 600",
    "panel-located": "--good panel/train/good --reference panel/train/good/14_1111.jpg",
}


@dataclass
class Bench:
    """Only models are written to `keep`. Every result goes to `scratch`, so that none is ever reused."""

    roots: Sequence[Path]
    keep: Path
    scratch: Path
    costs: dict[Path, Cost] = field(default_factory=dict)  # of the models that this run trained

    def path(self, within: str) -> Path:
        """A file or folder of a set, such as `pcb/train`, under the first root that has it."""
        for root in self.roots:
            if (root / within).exists():
                return root / within
        places = " or ".join(map(str, self.roots))
        raise Missing(f"There is no {within} in {places}. See docs/benchmarks/running.md for the layout.")

    def model(self, name: str, **options: object) -> Path:
        """The model's folder. Further options of `train` become part of its name, as in `bolts-seed-1`.

        `bad` is a number of the set's faulty pieces.
        """
        parts = [name, *(f"{option}-{value}" for option, value in options.items())]
        folder = self.keep / "-".join(parts).replace(".", "_")
        if folder in self.costs:
            return folder
        if (folder / "model.json").exists():
            if not (model_card(folder).get("training") or {}).get("finished", True):
                raise Missing(f"The training of {folder} was broken off. Delete it to train it again.")
            self.announce_kept(folder)
            return folder
        words = [self.path(word) if "/" in word else word for word in RECIPES[name].split()]
        if isinstance(count := options.get("bad"), int):
            options["bad"] = self.some_of(f"{name}/few/train/defect", count)
        flags = [word for option, value in options.items() for word in (f"--{option}", value)]
        self.costs[folder] = partsight("train", *words, *flags, "--out", folder)
        return folder

    def models(self, names: Iterable[str], **options: object) -> dict[str, Path]:
        """The folders of those models that can be had. The others are named in the output."""
        folders = {}
        for name in names:
            try:
                folders[name] = self.model(name, **options)
            except Missing as missing:
                print(f"\n`{name}` is not measured. {missing}", flush=True)
        return folders

    def some_of(self, within: str, count: int) -> Path:
        """A folder with at most so many of those files, spread evenly."""
        paths, folder = sorted(self.path(within).iterdir()), Path(tempfile.mkdtemp(dir=self.scratch))
        for place in np.unique(np.linspace(0, len(paths) - 1, count).round().astype(int)):
            shutil.copy(paths[place], folder)
        return folder

    def announce_kept(self, model: Path) -> None:
        print(f"\nThe model in {model} is used as it is, and was not trained by this run.", flush=True)

    def training_cost(self, model: Path) -> tuple[object, ...]:
        """Two cells of a table: the seconds and the peak gigabytes."""
        return self.costs.get(model, ("kept", "kept"))


def bench_parser(description: str | None) -> argparse.ArgumentParser:
    parser = parser_for(description)
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder of data sets")
    parser.add_argument("more_data", type=Path, metavar="SETS", help="another, or the same again")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the models; one that is there is used")
    return parser


@contextmanager
def open_bench(options: argparse.Namespace) -> Iterator[Bench]:
    with workplace(options.keep) as keep, workplace() as scratch:
        yield Bench((options.data.absolute(), options.more_data.absolute()), keep.absolute(), scratch)
