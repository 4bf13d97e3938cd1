"""What `--json` writes for a command that has one answer."""

import json
from pathlib import Path
from typing import Any

from partsight._utils.files import atomic_write
from partsight._utils.guard import STANDARD_OUTPUT, Kind

MOST_BYTES = 200_000_000  # of a file that may be an earlier summary


def summary_kind(command: str, *keys: str) -> Kind:
    """An earlier summary of the command is a JSON object with all these keys."""

    def recognises(path: Path) -> bool:
        if not path.is_file() or not (size := path.stat().st_size):  # a pipe, or fresh from `mktemp`
            return True
        try:
            fields = json.loads(path.read_bytes()) if size <= MOST_BYTES else None
        except (ValueError, RecursionError):
            return False
        return isinstance(fields, dict) and all(key in fields for key in keys)

    return Kind(f"what `{command} --json` writes", recognises)


def write_summary(target: Path | None, summary: dict[str, Any]) -> None:
    line = json.dumps(summary) + "\n"
    if target == STANDARD_OUTPUT:
        print(end=line, flush=True)
    elif target and target.exists() and not target.is_file():  # a pipe or a device is never replaced
        target.write_bytes(line.encode())
    elif target:
        with atomic_write(target) as draft:
            draft.write_bytes(line.encode())
