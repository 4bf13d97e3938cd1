import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings

from partsight.cli.app import main

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `partsight ARGUMENTS...` in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["partsight", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code or 0, *capsys.readouterr())

    return run
