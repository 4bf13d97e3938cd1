"""Videos, and a network camera on loopback."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import cv2
import numpy as np

from partsight.images import jpeg_bytes
from tests.runtime.fake_model import picture


def frames(count):
    """A nut that moves one cell to the right in each frame."""
    return [picture({(number % 10, 2): (255, 0)}) for number in range(count)]


def write_video(path, pictures, rate=10):
    codec = cv2.VideoWriter.fourcc(*("mp4v" if path.suffix == ".mp4" else "MJPG"))
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, rate, pictures[0].shape[1::-1])
    for rgb in pictures:
        writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def scenery(count):
    """A textured band that slides past, with a sensor's noise, so that every frame builds on the last."""
    random = np.random.default_rng(0)
    band = cv2.resize(random.integers(0, 256, (24, 60, 3), np.uint8), (160 + 3 * count, 96))
    noisy = (band[:, 3 * n : 3 * n + 160] + random.normal(0, 3, (96, 160, 3)) for n in range(count))
    return [rgb.clip(0, 255).astype(np.uint8) for rgb in noisy]


def encode(path, codec, pictures, *, sound_seconds=0):
    """With a key frame at every tenth."""
    with av.open(
        str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}
    ) as container:
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        video = container.add_stream(codec, 25, options=quiet)
        video.height, video.width = pictures[0].shape[:2]
        video.pix_fmt, video.gop_size = "yuvj420p" if codec == "mjpeg" else "yuv420p", 10
        sound = container.add_stream("aac", 8000, layout="mono") if sound_seconds else None
        for rgb in [*pictures, None]:
            container.mux(
                video.encode(None if rgb is None else av.VideoFrame.from_ndarray(rgb, format="rgb24"))
            )
        if sound:
            silence = np.zeros((1, 8000 * sound_seconds), np.float32)
            silence = av.AudioFrame.from_ndarray(silence, format="fltp", layout="mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*sound.encode(silence), *sound.encode(None)])
    return path


@contextmanager
def network_camera(pictures, pause=0.005):
    """Yields the host and port of a motion JPEG stream, which hangs up after the last picture."""

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                for content in map(jpeg_bytes, pictures):
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(content)
                    self.wfile.write(head + content + b"\r\n")
                    time.sleep(pause)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
