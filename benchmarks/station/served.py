"""`partsight serve` in a process of its own, and a request to it."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection

from benchmarks.common.processes import command_line


@contextmanager
def served(*arguments: object) -> Iterator[tuple[int, int]]:
    """The process and the port of `partsight serve`."""
    command = command_line("serve", *arguments, "--port", 0)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            ports = (re.search(r"Serving on http://[\d.]+:(\d+)", line) for line in server.stderr)
            yield server.pid, int(next(filter(None, ports))[1])
        finally:
            server.terminate()


def ask(connection: HTTPConnection, path: str, body: bytes | None = None) -> None:
    connection.request("POST" if body else "GET", path, body)
    answer = connection.getresponse()
    text = answer.read()
    assert answer.status == 200, text
