"""How often the verdict on a circuit board is wrong, and which frames go uninspected.

    python benchmarks/verdicts.py DATA boards --keep DIR [--minutes 5]
    python benchmarks/verdicts.py DATA frames --keep DIR

`boards` trains its model, unless DIR has it. `frames` takes the models that
accuracy.py kept in DIR.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from accuracy import SETS
from commands import partsight, row, write_rules

from partsight import load_inspector
from partsight.images import find_images, read_rgb


def boards(data: Path, keep: Path, minutes: float) -> None:
    pcb, model, file = data / "pcb", keep / f"boards-{minutes:g}", keep / "boards.json"
    if not model.exists():
        partsight("train", pcb / "train", "--good", pcb / "train-good", "--out", model, "--minutes", minutes)
    partsight(
        "qualify", model, pcb / "test", "--good", pcb / "good", "--rules", write_rules(model), "--json", file
    )
    result = json.loads(file.read_bytes())
    missed = {key: sum(each["missed"][key] for each in result["classes"]) for key in ("count", "of")}
    row("", "Count", "Of")
    for name, rate in {**result, "single defects missed": missed}.items():
        if isinstance(rate, dict):
            row(name, rate["count"], rate["of"])
    row("left out as known", result["known_images"], result["images"])


def frames(data: Path, keep: Path) -> None:
    tests = {name: find_images(data / name / "test") for name in SETS}
    row("Set", "Ordinary test images uninspected", "Spoilt frames inspected", "Other scenes passed")
    for name, paths in tests.items():
        inspector = load_inspector(keep / name, write_rules(keep / name))
        refused = sum(inspector.inspect(path).verdict == "uninspected" for path in paths)
        some = paths[:: len(paths) // 5][:5]
        with tempfile.TemporaryDirectory() as scratch:
            spoilt = [each for path in some for each in spoil(path, Path(scratch))]
            judged = [kind for kind, source in spoilt if inspector.inspect(source).verdict != "uninspected"]
        size = read_rgb(paths[0]).shape[1::-1]
        foreign = [
            path for other, own in tests.items() if other != name for path in own[:: len(own) // 5][:5]
        ]
        foreign += find_images(data / "voc100" / "images")[-20:]
        let_in = sum(inspector.inspect(cv2.resize(read_rgb(path), size)).passed for path in foreign)
        row(
            name,
            f"{refused} of {len(paths)}",
            f"{len(judged)} of {len(spoilt)} {' '.join(judged)}",
            f"{let_in} of {len(foreign)}",
        )


def spoil(path: Path, scratch: Path) -> Iterator[tuple[str, np.ndarray | Path]]:
    rgb, rng = read_rgb(path), np.random.default_rng(0)
    yield "black", np.zeros_like(rgb)
    yield "white", np.full_like(rgb, 255)
    yield "noise", rng.integers(0, 256, rgb.shape, np.uint8)
    yield "defocused", cv2.GaussianBlur(rgb, (0, 0), 8)
    yield "thumbnail", cv2.resize(rgb, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)
    for kind, share in ("empty", 0), ("cut-short", 0.7):
        file = scratch / f"{kind}-{path.name}"
        file.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        yield kind, file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=("boards", "frames"))
    parser.add_argument("--keep", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=5)
    options = parser.parse_args()
    if options.part == "boards":
        boards(options.data, options.keep, options.minutes)
    else:
        frames(options.data, options.keep)


if __name__ == "__main__":
    main()
