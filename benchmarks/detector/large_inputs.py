"""Huge frames, ten times the images, and a long video.

    python -m benchmarks.detector.large_inputs DATA mosaic --model BOLTS_MODEL
    python -m benchmarks.detector.large_inputs DATA video --model ANY_MODEL
    python -m benchmarks.detector.large_inputs DATA many

Needs Linux. Run nothing else meanwhile.
"""

import json
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from benchmarks.common.markdown import header, row
from benchmarks.common.processes import command_line, model_card, partsight, resident_mb
from benchmarks.common.script import parser_for, workplace
from partsight import load
from partsight.images import find_images, read_rgb, save_image

FRAMES = 10_000


def mosaic(data: Path, model: Path, folder: Path) -> None:
    one = read_rgb(find_images(data / "bolts" / "test")[0])
    whole = np.tile(one, (6, 6, 1))
    save_image(folder / "mosaic.jpg", whole)
    command = partsight("detect", model, folder / "mosaic.jpg")
    detector, results = load(model), []
    for rgb, repeats in (one, 5), (whole, 1):
        times = []
        for _ in range(repeats):
            started = time.perf_counter()
            count = len(detector.detect(rgb))
            times.append(time.perf_counter() - started)
        results.append((count, median(times)))
    (few, short), (many, long) = results
    header("", "One frame", "Mosaic", "Ratio")
    row("Objects", few, many, many / few)
    row("Seconds in `detector.detect`", f"{short:.2f}", long, long / short)
    row(
        "`partsight detect` on the mosaic's JPEG", f"{command.seconds:.1f} s", f"{command.peak_gb:.2f} GB", ""
    )


def video(data: Path, model: Path, folder: Path) -> None:
    pictures = [cv2.resize(read_rgb(path), (160, 120)) for path in find_images(data / "screws" / "test")]
    writer = cv2.VideoWriter(str(folder / "long.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (160, 120))
    for number in range(FRAMES):
        writer.write(pictures[number % len(pictures)][..., ::-1].copy())
    writer.release()
    command = command_line("detect", model, folder / "long.avi", "--json", "-")
    with subprocess.Popen([*command, "--draw", folder / "drawn"], stdout=subprocess.PIPE) as process:
        header("Frame", "Resident MB")
        for line in process.stdout:
            if (frame := json.loads(line)["frame"] + 1) in (500, 2500, 5000, 7500, FRAMES - 10):
                row(frame, resident_mb(process.pid))


def many(data: Path, _: None, folder: Path) -> None:
    source, large = data / "pcb" / "train", folder / "large"
    (file,) = source.glob("*.json")
    labels, images, objects = json.loads(file.read_bytes()), [], []
    (large / "images").mkdir(parents=True)
    for copy in range(10):
        for image in labels["images"]:
            name = Path(image["file_name"]).name
            shutil.copyfile(source / "images" / name, large / "images" / f"{copy}-{name}")
            images.append(image | {"id": 10 * image["id"] + copy, "file_name": f"images/{copy}-{name}"})
        objects += [
            each | {"id": 10 * each["id"] + copy, "image_id": 10 * each["image_id"] + copy}
            for each in labels["annotations"]
        ]
    (large / "labels.json").write_text(json.dumps(labels | {"images": images, "annotations": objects}))
    header("Command", "Seconds", "Peak GB", "")
    small, tenfold = partsight("check", source), partsight("check", large)
    row("check, 1,000 images", small.seconds, f"{small.peak_gb:.2f}", "")
    row(
        "check, 10,000 images",
        tenfold.seconds,
        f"{tenfold.peak_gb:.2f}",
        f"{tenfold.seconds / small.seconds:.1f} times",
    )
    cost = partsight("train", large, "--out", folder / "model", "--minutes", 5)
    training = model_card(folder / "model")["training"]
    row(
        "train, 10,000 images",
        cost.seconds,
        f"{cost.peak_gb:.2f}",
        f"{training['steps']} steps on {training['images']} images",
    )


def main() -> None:
    parts = {"mosaic": mosaic, "video": video, "many": many}
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    if options.part != "many" and not options.model:
        parser.error(f"{options.part} needs --model")
    with workplace() as scratch:
        parts[options.part](options.data, options.model, scratch)


if __name__ == "__main__":
    main()
