"""How soon a watched folder gives the pixels of a new file.

python -m benchmarks.interfaces.watch_delay PHOTO
"""

import threading
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for, workplace
from benchmarks.inputs.spoil import noisy
from partsight.images import jpeg_bytes, read_content, read_rgb
from partsight.sources.frame import Frame
from partsight.sources.watch_folder import watch

PIECES = 100


def latency(rgb, folder):
    rng = np.random.default_rng(0)
    pictures = [jpeg_bytes(noisy(cv2.resize(rgb, (640, 480)), rng)) for _ in range(2)]
    began = time.monotonic()
    for _ in range(PIECES):
        read_content(pictures[0], "piece")
    print(f"Decoding alone: {1000 * (time.monotonic() - began) / PIECES:.1f} ms")
    header("Files already there", "Median, ms", "99th percentile, ms")
    for old in 1, 2_000, 20_000:
        (camera := folder / str(old)).mkdir()
        for number in range(old):
            (camera / f"old-{number}.jpg").write_bytes(b"")
        stop, waits = threading.Event(), []
        frames = watch(camera, 8, stop, is_done=lambda _: True)
        threading.Timer(3, (camera / "first.jpg").write_bytes, [pictures[1]]).start()
        next(frames)
        for number in range(PIECES):
            time.sleep(rng.uniform(0.03, 0.06))
            (camera / f"{number}.jpg").write_bytes(pictures[number % 2])
            began = time.monotonic()
            assert isinstance(next(frames), Frame)
            waits.append(1000 * (time.monotonic() - began))
        frames.close()
        row(old, *np.percentile(waits, [50, 99]))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("photo", type=Path)
    rgb = read_rgb(parser.parse_args().photo)
    with workplace() as scratch:
        latency(rgb, scratch)


if __name__ == "__main__":
    main()
