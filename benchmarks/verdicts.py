"""How often the verdict on a circuit board is wrong, and which frames go uninspected.

    python benchmarks/verdicts.py DATA boards --keep DIR [--minutes 5]
    python benchmarks/verdicts.py DATA unlearning --keep DIR
    python benchmarks/verdicts.py DATA frames --keep DIR --spoiler FILE

`boards` trains its model, unless DIR has it, and `unlearning` takes that model. `frames` takes those that
accuracy.py kept in DIR. The spoiler is an independent program that is given a folder of images and a folder
to write, and hides a part of each in several ways.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from timeit import timeit

import cv2
import numpy as np
from accuracy import SETS
from commands import is_held, partsight, row, write_rules

from partsight import Inspector, load_inspector
from partsight.images import find_images, read_rgb

HIDDEN = "card", "cloth", "half-out-of-view", "grey", "bayer"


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
        if isinstance(rate, dict) and "count" in rate:
            row(name, rate["count"], rate["of"])
    row("left out as known", result["known_images"], result["images"])


def unlearning(data: Path, keep: Path, minutes: float) -> None:
    """Teach the boards' model the first good test boards that it fails, and judge all boards again."""
    model, pcb, more = keep / f"boards-{minutes:g}", data / "pcb", keep / "false-alarms"
    good, faulty = find_images(pcb / "good"), find_images(pcb / "test")
    before = load_inspector(model, write_rules(model))
    failed = [path for path in good if not before.inspect(path)]
    more.mkdir()
    for path in (taught := failed[:17]):
        shutil.copy(path, more)
    cost = partsight("train", "--from", model, "--good", more, "--out", keep / "unlearnt")
    after = load_inspector(keep / "unlearnt", write_rules(model))
    row("Model", "Taught boards not passed", "Moved by 5 px", "Other good ones", "Escapes", "Boxes on faulty")
    for name, inspector in ("before", before), (f"after {cost.seconds:.0f} s", after):
        moved = [np.pad(read_rgb(path), [(5, 0), (5, 0), (0, 0)], "edge")[:-5, :-5] for path in taught]
        others = [path for path in good if path not in taught]
        judged = [inspector.inspect(path) for path in faulty]
        row(
            name,
            *(
                f"{sum(not inspector.inspect(x) for x in some)} of {len(some)}"
                for some in (taught, moved, others)
            ),
            f"{sum(map(bool, judged))} of {len(judged)}",
            sum(len(each.detections) for each in judged),
        )


def frames(data: Path, keep: Path, spoiler: Path) -> None:
    tests = {name: find_images(data / name / "test") for name in SETS}
    row("Set", "Test images held", "Unusable judged", "Other scenes not held", *HIDDEN, "inspect / detect")
    for name, paths in tests.items():
        inspector = load_inspector(keep / name, write_rules(keep / name))
        held = sum(is_held(inspector.inspect(path)) for path in paths)
        with tempfile.TemporaryDirectory() as scratch:
            spoilt = [each for path in paths[:: len(paths) // 5][:5] for each in spoil(path, Path(scratch))]
            judged = [kind for kind, source in spoilt if inspector.inspect(source).verdict != "uninspected"]
            subprocess.run([sys.executable, spoiler, paths[0].parent, scratch], check=True)
            hidden = [list(map(inspector.inspect, find_images(Path(scratch, kind)))) for kind in HIDDEN]
        size = read_rgb(paths[0]).shape[1::-1]
        foreign = [
            path for other, own in tests.items() if other != name for path in own[:: len(own) // 5][:5]
        ]
        foreign += find_images(data / "voc100" / "images")[-20:]
        let_in = sum(not is_held(inspector.inspect(cv2.resize(read_rgb(path), size))) for path in foreign)
        row(
            name,
            f"{held} of {len(paths)}",
            f"{len(judged)} of {len(spoilt)} {' '.join(judged)}",
            f"{let_in} of {len(foreign)}",
            *(f"{sum(not is_held(each) for each in own)} of {len(own)}" for own in hidden),
            time_against_detect(inspector, paths[:25]),
        )


def time_against_detect(inspector: Inspector, paths: list[Path]) -> str:
    """From the file, in turns."""
    jobs = inspector.inspect, inspector.detector.detect
    times = [[timeit(partial(job, path), number=1) for job in jobs] for path in 2 * paths]
    inspecting, detecting = 1000 * np.median(times, axis=0)
    return f"{inspecting:.1f} / {detecting:.1f} ms = {inspecting / detecting:.2f}"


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
    parser.add_argument("part", choices=("boards", "unlearning", "frames"))
    parser.add_argument("--spoiler", type=Path)
    parser.add_argument("--keep", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=5)
    options = parser.parse_args()
    if options.part == "frames":
        frames(options.data, options.keep, options.spoiler)
    else:
        (boards if options.part == "boards" else unlearning)(options.data, options.keep, options.minutes)


if __name__ == "__main__":
    main()
