"""What surrounds a station: a camera that writes files, a broker, and patience."""

import itertools
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import pytest

ONE_JOB = """
[[job]]
number = 1
name = "flange"
model = "m"
rules = "rules.toml"
"""
TWO_JOBS = f"""{ONE_JOB}
[[job]]
number = 2
name = "bolted"
model = "m"
rules = "bolted.toml"
"""
BOLTED = '[[rule]]\nlabel = "bolt"\ncount = 1\n'
PASS, FAIL, UNINSPECTED = 1, 2, 3
_exposures = itertools.count(1)


def png(rgb):
    """Like a sensor's frames, no two are alike. The fake model does not see blue."""
    bgr = rgb[..., ::-1].copy()
    bgr[0, :4, 0] = list(next(_exposures).to_bytes(4))
    return cv2.imencode(".png", bgr)[1].tobytes()


def expose(rgb, name=None, folder="camera"):
    path = Path(folder, name or f"{next(_exposures)}.png")
    path.with_suffix(".part").write_bytes(png(rgb))
    return path.with_suffix(".part").replace(path)


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.003)
    return value


def recorded(station, count):
    """All pieces, oldest first, once there are this many."""
    until(lambda: station.history.get(count))
    return list(station.history.pieces())


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("PARTSIGHT_NEEDS_PEERS") else pytest.skip)(f"{name} is not installed")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def mosquitto(folder, port, more="allow_anonymous true"):
    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    (folder / "broker.conf").write_text(
        f"user root\nset_tcp_nodelay true\nlistener {port} 127.0.0.1\n{more}\n"
    )
    command = [program("mosquitto"), "-c", folder / "broker.conf"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as broker:
        try:
            until(listens)
            yield
        finally:
            broker.kill()
