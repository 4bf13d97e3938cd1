"""Train on `bolts` with ACE, harsh light, both and neither, and score each on relit validation images.

    python benchmarks/light_recipes.py DATA RELIGHTER [--minutes 5]

RELIGHTER is as for light.py. Every recipe gets the same minutes, which include what ACE takes.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

from commands import row
from light import KINDS

import partsight
from partsight.data.dataset import Dataset
from partsight.evaluation.metrics.scoring import score
from partsight.training.engine import validation
from partsight.training.inputs import gather
from partsight.training.options import Options
from partsight.training.plans import default


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("relighter", type=Path)
    parser.add_argument("--minutes", type=float, default=5)
    options = parser.parse_args()
    source = options.data / "bolts" / "train"
    val = gather(Options(data=(source,), out=Path())).val
    row("Harsh light", "ACE", "As taken", *KINDS)
    with tempfile.TemporaryDirectory() as scratch:
        sets = [val, *(relit(val, options.relighter, Path(scratch) / kind) for kind in KINDS)]
        for harsh, ace in product((0, default.HARSH_SHARE), (False, True)):
            with patch.object(default, "HARSH_SHARE", harsh):
                out = Path(scratch) / f"{harsh}-{ace}"
                detector = partsight.train(source, out, minutes=options.minutes, ace=ace)
            figures = (score(*validation.validate(detector, each)).ap for each in sets)
            row(bool(harsh), ace, *figures)


def relit(val: Dataset, relighter: Path, folder: Path) -> Dataset:
    originals = folder / "originals"
    originals.mkdir(parents=True)
    for sample in val.samples:
        shutil.copyfile(sample.path, originals / sample.path.name)
    subprocess.run([sys.executable, relighter, originals, folder, folder.name], check=True)
    return val.with_samples(replace(sample, path=folder / sample.path.name) for sample in val.samples)


if __name__ == "__main__":
    main()
