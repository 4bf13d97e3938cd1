"""Videos, and a network camera on loopback."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2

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
