"""Reading a settings file that someone typed."""

import tomllib
from pathlib import Path
from typing import Any

from partsight.errors import PartsightError

MAX_BYTES = 1 << 20


def read_toml(
    path: Path, noun: str, refusal: type[PartsightError] = PartsightError
) -> tuple[dict[str, Any], bytes]:
    """The document, and the bytes that it was read from."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise refusal(f"{path} is over the limit of 1 MiB for {noun}. Give the TOML file.")
        return tomllib.loads(content.decode("utf-8-sig")), content
    except OSError as error:
        raise refusal(f"{path} cannot be read ({error.strerror}). Give {noun}.") from error
    except (ValueError, RecursionError) as error:
        raise refusal(
            f"{path} is not TOML in UTF-8 ({error}). Correct it, and save it as UTF-8. "
            "A Windows path goes in 'single quotes'."
        ) from error
