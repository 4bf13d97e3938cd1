"""How much damage to a video goes unreported.

python -m benchmarks.interfaces.video_damage PHOTO
"""

from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for, workplace
from benchmarks.inputs.spoil import noisy
from partsight.images import read_rgb
from partsight.sources.frame import Frame, Origin
from partsight.sources.video import read_video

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
FRAMES, PLACES = 30, 20
RANDOM = np.random.default_rng(0)
DAMAGE = {
    "cut short": lambda content, at: content[:at],
    "400 bytes lost": lambda content, at: content[:at] + content[at + 400 :],
    "400 bytes zeroed": lambda content, at: content[:at] + bytes(400) + content[at + 400 :],
    "40 bytes garbled": lambda content, at: content[:at] + RANDOM.bytes(40) + content[at + 40 :],
}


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
                stream.encode(
                    av.VideoFrame.from_ndarray(noisy(band[:, left : left + 192], RANDOM), format="rgb24")
                )
            )
        file.mux(stream.encode(None))


def read(path):
    """The frames that came as sound, and whether any error did."""
    frames = list(read_video(path, Origin(path.name, path.name)))
    sound = [frame.rgb.tobytes() for frame in frames if isinstance(frame, Frame)]
    return sound, len(sound) < len(frames)


def damage(rgb, folder):
    print(f"Of {PLACES} copies, those with a wrong frame taken for sound, or with a loss and no error.")
    header("Video", *DAMAGE)
    for suffix, codec in VIDEOS:
        film(path := folder / f"video.{suffix}", codec, rgb)
        content, (whole, _), missed = path.read_bytes(), read(path), dict.fromkeys(DAMAGE, 0)
        for name, spoil in DAMAGE.items():
            for share in np.linspace(0.2, 0.9, PLACES):
                path.write_bytes(spoil(content, int(share * len(content))))
                sound, reported = read(path)
                missed[name] += not set(sound) <= set(whole) or (sound != whole and not reported)
        row(f"{suffix}, {codec}", *missed.values())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("photo", type=Path)
    rgb = read_rgb(parser.parse_args().photo)
    with workplace() as scratch:
        damage(rgb, scratch)


if __name__ == "__main__":
    main()
