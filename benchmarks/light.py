"""Score models on the test images of `bolts` under other light.

    python benchmarks/light.py DATA RELIGHTER MODEL...

RELIGHTER is an independent program that is given a folder of images, a folder to write and a kind of light.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from commands import is_held, row

import partsight
from partsight.images import find_images

KINDS = ("dark", "spot", "warm", "bright")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("relighter", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    options = parser.parse_args()
    test = options.data / "bolts" / "test"
    with tempfile.TemporaryDirectory() as scratch:
        sets = [test, *(Path(scratch) / kind for kind in KINDS)]
        for folder in sets[1:]:
            shutil.copytree(
                test, folder, ignore=shutil.ignore_patterns("*.jpg"), copy_function=shutil.copyfile
            )
            subprocess.run(
                [sys.executable, options.relighter, test / "images", folder / "images", folder.name],
                check=True,
            )
        rules = Path(scratch) / "rules.toml"
        rules.write_text('[[rule]]\nlabel = "Bolt"\nmin = 1')
        row("AP (images held by the checks)", "as taken", *KINDS)
        for model in options.models:
            inspector, cells = partsight.load_inspector(model, rules), []
            for folder in sets:
                refused = sum(is_held(inspector.inspect(path)) for path in find_images(folder))
                cells.append(f"{partsight.evaluate(model, folder).ap:.1f} ({refused})")
            row(model.name, *cells)


if __name__ == "__main__":
    main()
