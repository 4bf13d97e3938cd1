"""How much damage to a video is reported, and how soon a watch has a new picture.

python benchmarks/sources.py damage PHOTO
python benchmarks/sources.py watch PHOTO
"""

import argparse
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

from partsight.images import jpeg_bytes, read_content, read_rgb
from partsight.sources.frame import Frame, Origin
from partsight.sources.video import read_video
from partsight.sources.watch_folder import watch

VIDEOS = [
    ("mp4", "libx264"),
    ("mp4", "libx265"),
    ("mkv", "libx264"),
    ("mts", "libx264"),
    ("avi", "mpeg4"),
    ("avi", "mjpeg"),
    ("mjpeg", "mjpeg"),
    ("mpg", "mpeg2video"),
    ("wmv", "wmv2"),
    ("flv", "flv"),
    ("webm", "libvpx"),
]
FRAMES, PLACES, PIECES = 30, 20, 100
RANDOM = np.random.default_rng(0)
DAMAGE = {
    "cut short": lambda content, at: content[:at],
    "400 bytes lost": lambda content, at: content[:at] + content[at + 400 :],
    "400 bytes zeroed": lambda content, at: content[:at] + bytes(400) + content[at + 400 :],
    "40 bytes garbled": lambda content, at: content[:at] + RANDOM.bytes(40) + content[at + 40 :],
}


def noisy(rgb):
    return (rgb + RANDOM.normal(0, 3, rgb.shape)).clip(0, 255).astype(np.uint8)


def film(path, codec, rgb):
    """The photograph slides past."""
    band = cv2.resize(rgb, (192 + 3 * FRAMES, 128), interpolation=cv2.INTER_AREA)
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as file:
        stream = file.add_stream(
            codec, 25, options={"x265-params": "log-level=none"} if "265" in codec else {}
        )
        stream.width, stream.height, stream.gop_size = 192, 128, 10
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for left in range(0, 3 * FRAMES, 3):
            file.mux(
                stream.encode(av.VideoFrame.from_ndarray(noisy(band[:, left : left + 192]), format="rgb24"))
            )
        file.mux(stream.encode(None))


def read(path):
    """The frames that came as sound, and whether any error did."""
    frames = list(read_video(path, Origin(path.name, path.name)))
    sound = [frame.rgb.tobytes() for frame in frames if isinstance(frame, Frame)]
    return sound, len(sound) < len(frames)


def damage(rgb, folder):
    print(f"Of {PLACES} copies, those with a wrong frame taken for sound, or with a loss and no error.\n")
    print("| Video |", " | ".join(DAMAGE), "|")
    for suffix, codec in VIDEOS:
        film(path := folder / f"video.{suffix}", codec, rgb)
        content, (whole, _), missed = path.read_bytes(), read(path), dict.fromkeys(DAMAGE, 0)
        for name, spoil in DAMAGE.items():
            for share in np.linspace(0.2, 0.9, PLACES):
                path.write_bytes(spoil(content, int(share * len(content))))
                sound, reported = read(path)
                missed[name] += not set(sound) <= set(whole) or (sound != whole and not reported)
        print(f"| {suffix}, {codec} |", " | ".join(map(str, missed.values())), "|")


def latency(rgb, folder):
    pictures = [jpeg_bytes(noisy(cv2.resize(rgb, (640, 480)))) for _ in range(2)]
    began = time.monotonic()
    for _ in range(PIECES):
        read_content(pictures[0], "piece")
    print(f"Decoding alone: {1000 * (time.monotonic() - began) / PIECES:.1f} ms")
    for old in 1, 2_000, 20_000:
        (camera := folder / str(old)).mkdir()
        for number in range(old):
            (camera / f"old-{number}.jpg").write_bytes(b"")
        stop, waits = threading.Event(), []
        frames = watch(camera, 8, stop, is_done=lambda _: True)
        threading.Timer(3, (camera / "first.jpg").write_bytes, [pictures[1]]).start()
        next(frames)
        for number in range(PIECES):
            time.sleep(RANDOM.uniform(0.03, 0.06))
            (camera / f"{number}.jpg").write_bytes(pictures[number % 2])
            began = time.monotonic()
            assert isinstance(next(frames), Frame)
            waits.append(1000 * (time.monotonic() - began))
        frames.close()
        median, slowest = np.percentile(waits, [50, 99])
        print(f"{old} files there: median {median:.1f} ms, 99th percentile {slowest:.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["damage", "watch"])
    parser.add_argument("photo", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (damage if arguments.what == "damage" else latency)(read_rgb(arguments.photo), Path(scratch))
